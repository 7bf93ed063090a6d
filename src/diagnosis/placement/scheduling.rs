//! What the rules about evaluations, placements and deployments share.

use crate::diagnosis::placement::fit::brought_up_to_date;
use crate::diagnosis::prelude::*;

pub const CUT: &str = "there are too many open evaluations to read, so older ones are not seen";
/// Whether a group of a service job has fewer allocations than its count, running or on their way.
pub fn is_short(cx: &Context, job: &Key, group: &Group) -> bool {
    (cx.site.workload.of_job(job).filter(|each| each.group == group.name && each.is_wanted()).count() as u64)
        < group.count
}

/// The job's current version, or a note of why it is not known.
pub fn spec<'a>(cx: &Context<'a>, job: &Job, verdict: &mut Verdict) -> Option<&'a Arc<Spec>> {
    let spec = cx.site.workload.current_spec(&job.key);
    if spec.is_none() && job.needs_spec() {
        verdict.unknown(cx.site.why_unread(&Query::Job(job.key.clone())));
    }
    spec
}

/// The nodes that took allocations of the job with them, which have not been replaced.
pub fn down_nodes<'a>(cx: &Context<'a>, job: &Key) -> impl Iterator<Item = &'a Arc<Node>> {
    let workload = &cx.site.workload;
    let lost = workload.of_job(job).filter(|each| each.was_lost() && each.replacement.is_none());
    lost.filter_map(|each| workload.nodes.get(&each.node)).filter(|node| node.is_down())
}

/// What the scheduler last said that it could not place. A blocked evaluation may have it only on the one before.
pub fn shortfalls(cx: &Context, job: &Key) -> Vec<Shortfall> {
    let telling = cx.site.workload.evaluations.of_job(job).iter().filter(|each| !each.shortfalls.is_empty());
    let Some(newest) = telling.max_by_key(|each| each.created) else { return Vec::new() };
    // Thousands of runs may queue at once, and each would be held against every node.
    match cx.site.workload.current_spec(job).filter(|spec| spec.job.parent.is_none()) {
        Some(spec) => newest.shortfalls.iter().map(|each| brought_up_to_date(cx, spec, newest.created, each)).collect(),
        None => newest.shortfalls.clone(),
    }
}
