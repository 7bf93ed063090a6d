//! The allocations behind a target.

use crate::diagnosis::jobs::runs::allocations_with_runs;
use crate::diagnosis::observation::Observation;
use crate::diagnosis::prelude::*;

/// Those that an object is, has or is served by, ended ones too, each with its region.
pub fn allocations_of<'a>(cx: &Context<'a>, object: &ObjectRef) -> Vec<(&'a Site, &'a Arc<Allocation>)> {
    let (site, workload) = (cx.site, &cx.site.workload);
    let here = |allocation: &'a Arc<Allocation>| (site, allocation);
    let of_job = |job: Option<&Key>| job.into_iter().flat_map(|job| allocations_with_runs(cx, job)).map(here).collect();
    match object {
        ObjectRef::Site => workload.allocations.iter().map(here).collect(),
        ObjectRef::Node(id) => workload.on_node(id).map(here).collect(),
        ObjectRef::Group(job, group) => workload.of_job(job).filter(|each| each.group == *group).map(here).collect(),
        ObjectRef::Job(job) | ObjectRef::Versions(job, _) => of_job(Some(job)),
        ObjectRef::Evaluation(id) => of_job(workload.evaluations.get(id).map(|each| &each.job)),
        ObjectRef::Deployment(id) => of_job(workload.deployments.get(id).map(|each| &each.job)),
        ObjectRef::Service(service) => {
            let owners = site.registry.instances(service).iter().filter_map(|entry| cx.cluster.owner(site, entry));
            owners.collect()
        }
        other => other.allocation_id().and_then(|id| workload.allocations.get(id)).map(here).into_iter().collect(),
    }
}

/// Of all the targets, each once. Those that have not ended come first, and then the newest.
pub fn newest_allocations<'a>(
    observation: &'a Observation,
    targets: &[(SiteId, ObjectRef)],
) -> Vec<(&'a Site, &'a Arc<Allocation>)> {
    let of_target = |(site, object): &(SiteId, ObjectRef)| {
        Some(allocations_of(&Context::of(&observation.clusters, site, observation.now)?, object))
    };
    let mut found: Vec<_> = targets.iter().filter_map(of_target).flatten().collect();
    found.sort_by_key(|(_, each)| (each.is_terminal(), std::cmp::Reverse(each.created), &each.id));
    found.dedup_by_key(|(_, each)| &each.id);
    found
}
