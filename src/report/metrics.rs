//! Prometheus metrics. Names and labels are kept from one release to the next.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::engine::Observation;
use crate::model::SiteId;

type Labels = Vec<(&'static str, String)>;

fn place(site: &SiteId, more: &[(&'static str, &str)]) -> Labels {
    let own = [("cluster", &*site.cluster), ("provider", site.provider.program()), ("region", &site.name)];
    own.iter().chain(more).map(|(name, value)| (*name, (*value).to_owned())).collect()
}

fn gauge(out: &mut String, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels, u64)>) {
    let mut sums: BTreeMap<Labels, u64> = BTreeMap::new();
    for (labels, value) in samples {
        *sums.entry(labels).or_default() += value;
    }
    let _ = writeln!(out, "# HELP nomadscope_{name} {help}\n# TYPE nomadscope_{name} gauge");
    for (labels, value) in sums {
        let pairs: Vec<_> = labels
            .iter()
            .map(|(name, value)| format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"")))
            .collect();
        let labels = if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) };
        let _ = writeln!(out, "nomadscope_{name}{labels} {value}");
    }
}

pub fn render(observation: &Observation) -> String {
    let mut out = String::new();
    let confirmed = observation.all_findings().filter(|finding| finding.is_confirmed());
    let counts = confirmed
        .map(|each| (place(&each.site, &[("rule", &each.rule), ("severity", each.diagnosis.severity.word())]), 1));
    gauge(&mut out, "findings", "Confirmed findings that are not muted.", counts);
    gauge(&mut out, "muted_findings", "Findings that are muted.", [(Labels::new(), observation.muted.len() as u64)]);
    gauge(
        &mut out,
        "sees_everything",
        "1 if the core data of every region is current.",
        [(Labels::new(), observation.sees_everything().into())],
    );
    let sources = || {
        observation.sites().flat_map(|(_, site)| {
            site.coverage.sources().map(move |source| (site, source, place(&site.id, &[("source", source.label())])))
        })
    };
    let ages = sources().filter_map(|(site, source, labels)| {
        Some((labels, observation.now.since(site.coverage.current_at(source)?).as_secs()))
    });
    gauge(&mut out, "source_age_seconds", "Since a source was last known to be current. Absent if it never was.", ages);
    let states =
        sources().map(|(site, source, labels)| (labels, site.coverage.check(source, observation.now).is_ok().into()));
    gauge(&mut out, "source_current", "1 if a source can be trusted now.", states);
    let not_checked = observation
        .not_checked
        .iter()
        .filter_map(|unchecked| Some(unchecked.rules.iter().zip(std::iter::repeat(unchecked.site.as_ref()?))))
        .flatten();
    gauge(
        &mut out,
        "not_checked",
        "Reasons for which a rule could not be judged in full.",
        not_checked.map(|(rule, site)| (place(site, &[("rule", rule)]), 1)),
    );
    out
}
