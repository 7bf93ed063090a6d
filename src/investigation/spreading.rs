//! An outage that is still spreading. Each check runs at its own moment, so for a while some instances pass without
//! a service that they need, and their health proves nothing.

use std::time::Duration;

use super::inquiry::Inquiry;
use super::suspect::Suspect;
use crate::analysis::dependencies::{ServiceGraph, ServiceId, needed_by};
use crate::model::{Text, seconds};

/// Three times the usual interval of a check.
const SPREADS_FOR: Duration = seconds(30);
/// How many services that are only short may lie between, which also ends a cycle.
const MOST_BETWEEN: usize = 2;

/// The service that has just lost its last healthy instance: this one, or one that it needs while it is itself short.
pub fn origin(inquiry: &Inquiry, graph: &ServiceGraph, service: &ServiceId) -> Option<Text> {
    origin_within(inquiry, graph, service, MOST_BETWEEN)
}

fn origin_within(inquiry: &Inquiry, graph: &ServiceGraph, service: &ServiceId, between: usize) -> Option<Text> {
    let cx = inquiry.cx;
    let providers = || graph.providers(service).iter().filter(|(spec, group)| !spec.job.stopped && group.count > 0);
    let mut short = providers().filter_map(|(spec, group)| Some((spec, group, inquiry.shortfall(spec, group)?)));
    let is_down =
        || providers().all(|(spec, group)| cx.cluster.counted_group_health(cx.site, spec, group, cx.now).is_down());
    short.find_map(|(spec, group, finding)| {
        if is_down() {
            let began =
                Suspect::of(&cx, &spec.job.key, &group.name, finding.since).map_or(finding.since, |own| own.began_by);
            return (cx.now.since(began) < SPREADS_FOR).then(|| service.1.name.clone());
        }
        let between = between.checked_sub(1)?;
        needed_by(&spec.job.key, group).find_map(|needed| origin_within(inquiry, graph, &needed, between))
    })
}
