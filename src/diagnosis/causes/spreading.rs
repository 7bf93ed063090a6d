//! An outage that is still spreading. Each check runs at its own moment, so for a while some instances pass without
//! a service that they need, and their health proves nothing.

use std::time::Duration;

use super::failing_group::FailingGroup;
use super::inquiry::Inquiry;
use crate::cluster::{Query, Text, seconds};
use crate::diagnosis::jobs::dependencies::{ServiceGraph, ServiceId, needed_by};

/// Three times the usual interval of a check.
const SPREADS_FOR: Duration = seconds(30);
const READ_CHECKS_EVERY: Duration = seconds(2);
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
            let began = FailingGroup::of(&cx, &spec.job.key, &group.name, finding.since)
                .map_or(finding.since, |own| own.began_by);
            return (cx.now.since(began) < SPREADS_FOR).then(|| service.1.name.clone());
        }
        let between = between.checked_sub(1)?;
        needed_by(&spec.job.key, group).find_map(|needed| origin_within(inquiry, graph, &needed, between))
    })
}

/// Whether the service, though some of its checks still pass, has just lost one that it needs. If so, it is not ruled out.
pub fn reaches(inquiry: &mut Inquiry, suspect: &FailingGroup, graph: &ServiceGraph, service: &ServiceId) -> bool {
    let (cx, name) = (inquiry.cx, &service.1.name);
    let mut providers = graph.providers(service).iter().filter(|(spec, _)| spec.job.key != suspect.job);
    let Some((spec, group, lost)) = providers.find_map(|(spec, group)| {
        Some((spec, group, needed_by(&spec.job.key, group).find_map(|needed| origin(inquiry, graph, &needed))?))
    }) else {
        return false;
    };
    if let Some(cause) = inquiry.shortfall(spec, group) {
        inquiry.found.evidence.push(format!("it needs {name}, whose instances have begun to fail without {lost}"));
        inquiry.link(cause, true);
        inquiry.start_with(name, cause);
        return true;
    }
    let found = &mut inquiry.found;
    found
        .missing
        .push(format!("the health of the service {name}: it depends on {lost}, which has only just gone down"));
    (found.awaits_checks, found.is_explained) = (true, false);
    // Nomad announces no check results. One instance that fails is enough to tell.
    let mut instances =
        cx.site.workload.of_job(&spec.job.key).filter(|each| each.group == group.name && each.is_live());
    if let Some(sample) = instances.find(|each| cx.site.checks.get(&each.id).is_some()) {
        inquiry.ask_every(READ_CHECKS_EVERY, Query::Checks(sample.id.clone()));
    }
    true
}
