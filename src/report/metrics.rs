//! Prometheus metrics. Names and labels are kept from one release to the next.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use crate::report::prelude::*;

type Labels = Vec<(&'static str, String)>;

fn place(site: &SiteId, more: &[(&'static str, &str)]) -> Labels {
    let own = [("cluster", &*site.cluster), ("provider", site.provider.program()), ("region", &site.name)];
    own.iter().chain(more).map(|(name, value)| (*name, (*value).to_owned())).collect()
}

/// Samples with the same labels add up.
fn gauge(registry: &mut Registry, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels, u64)>) {
    let family = Family::<Labels, Gauge<u64, AtomicU64>>::default();
    for (labels, value) in samples {
        family.get_or_create(&labels).inc_by(value);
    }
    registry.register(name, help, family);
}

pub fn render(observation: &Observation) -> String {
    let mut registry = Registry::with_prefix("nomadscope");
    let confirmed = observation.all_findings().filter(|finding| finding.is_confirmed());
    let counts = confirmed
        .map(|each| (place(&each.site, &[("rule", &each.rule), ("severity", each.signal.severity.word())]), 1));
    gauge(&mut registry, "findings", "Confirmed findings that are not muted", counts);
    let alarms = observation.incidents.iter().filter(|incident| incident.is_alarm()).map(|incident| {
        let severity = incident.severity().unwrap_or_default().word();
        (place(&incident.root.site, &[("incident", &incident.id), ("severity", severity)]), 1)
    });
    gauge(&mut registry, "incident", "1 for each open incident above info that is not muted", alarms);
    registry.register("muted_findings", "Findings that are muted", ConstGauge::new(observation.muted.len() as u64));
    let sees_everything = ConstGauge::new(u64::from(observation.sees_everything()));
    registry.register("sees_everything", "1 if the core data of every region is current", sees_everything);
    let blind_spots = ConstGauge::new(observation.blind_spots().count() as u64);
    registry.register("blind_spots", "Reasons for which a job may be down with no finding", blind_spots);
    let sources = || {
        observation.sites().flat_map(|(_, site)| {
            site.coverage.sources().map(move |source| (site, source, place(&site.id, &[("source", source.label())])))
        })
    };
    let ages = sources().filter_map(|(site, source, labels)| {
        Some((labels, observation.now.since(site.coverage.current_at(source)?).as_secs()))
    });
    gauge(
        &mut registry,
        "source_age_seconds",
        "Since a source was last known to be current. Absent if it never was",
        ages,
    );
    let states =
        sources().map(|(site, source, labels)| (labels, site.coverage.check(source, observation.now).is_ok().into()));
    gauge(&mut registry, "source_current", "1 if a source can be trusted now", states);
    let not_checked = observation
        .not_checked
        .iter()
        .filter_map(|unchecked| Some(unchecked.rules.iter().zip(std::iter::repeat(unchecked.site.as_ref()?))))
        .flatten();
    gauge(
        &mut registry,
        "not_checked",
        "Reasons for which a rule could not be judged in full",
        not_checked.map(|(rule, site)| (place(site, &[("rule", rule)]), 1)),
    );
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    text
}
