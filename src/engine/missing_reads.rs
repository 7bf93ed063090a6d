//! The single reads that fill what lists and events leave out.

use std::time::Duration;

use crate::analysis::context::Context;
use crate::model::{Key, Pace, Provider, Source, Want, seconds};
use crate::state::Unit;

/// Older job versions are read for the timeline if the job changed within this time.
const RECENTLY_SUBMITTED: Duration = seconds(6 * 3600);
/// More than the background lane serves between two steps.
const BACKGROUND_BATCH: usize = 50;

pub fn of(cx: &Context, unit: &Unit) -> Vec<(Pace, Want)> {
    // Without a leader stale reads still work, and the screens need them.
    let readable =
        |source| cx.site.sight.check(Source::Leadership, cx.now).and(cx.site.sight.check(source, cx.now)).is_ok();
    match unit {
        _ if cx.is_consul() => Vec::new(),
        Unit::Site if readable(Source::Nodes) => [of_nodes(cx), super::probes::wanted(cx)].concat(),
        Unit::Job(job) if readable(Source::Jobs) => of_job(cx, job),
        Unit::Service(service) if readable(Source::Services) => {
            let pool = cx.site.registry.pool(service).filter(|pool| pool.unread || pool.outdated);
            let pace = pool.map(|pool| if pool.unread { Pace::Sync } else { Pace::Prompt });
            pace.map(|pace| (pace, Want::Service(service.clone()))).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

/// Only a node's detail holds its events and names its Consul agent.
fn of_nodes(cx: &Context) -> Vec<(Pace, Want)> {
    let with_consul = cx.cluster.entries.contains_key(&Provider::Consul);
    let unread = cx.site.workload.nodes.iter().filter(|node| node.detail.is_none());
    let (needed, rest): (Vec<_>, Vec<_>) = unread.partition(|node| {
        with_consul
            || !node.takes_work()
            || node.drivers.iter().any(|driver| !driver.healthy)
            || cx.site.focus.contains(&node.id)
    });
    let pace = if rest.len() <= BACKGROUND_BATCH { Pace::Sync } else { Pace::Background };
    let rest = rest.into_iter().take(BACKGROUND_BATCH).map(|node| (pace, node));
    needed
        .into_iter()
        .map(|node| (Pace::Sync, node))
        .chain(rest)
        .map(|(pace, node)| (pace, Want::Node(node.id.clone())))
        .collect()
}

fn of_job(cx: &Context, key: &Key) -> Vec<(Pace, Want)> {
    let workload = &cx.site.workload;
    if workload.deregistered.contains_key(key) {
        let read_again = [Want::Job(key.clone()), Want::JobAllocations(key.clone())];
        return read_again.map(|want| (Pace::Prompt, want)).into();
    }
    let job = workload.jobs.get(key);
    let Some(current) = workload
        .current_spec(key)
        .map(Some)
        .or(job.is_none_or(|job| job.is_dead() && (job.stopped || job.kind != "service")).then_some(None))
    else {
        return vec![(Pace::Sync, Want::Job(key.clone()))];
    };
    let mut wants = Vec::new();
    let mut versions = Vec::new();
    for allocation in workload.of_job(key).filter(|each| each.is_wanted()) {
        if allocation.job_version.is_none() {
            wants.push((Pace::Prompt, Want::JobAllocations(key.clone())));
        } else if workload.spec_of(allocation).is_none() && !versions.contains(&allocation.job_version) {
            versions.push(allocation.job_version);
            wants.push((Pace::Sync, Want::Allocation(allocation.id.clone())));
        }
    }
    wants.dedup();
    let has_history =
        current.is_some_and(|spec| spec.version > 0 && cx.now.since(spec.job.submitted) < RECENTLY_SUBMITTED);
    if has_history && !workload.histories.contains(key) {
        wants.push((Pace::Background, Want::JobVersions(key.clone())));
    }
    wants
}
