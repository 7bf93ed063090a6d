//! What is known of whether a version of a group works.

use crate::diagnosis::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Record {
    /// An instance of it is healthy, or none runs and its deployment succeeded.
    Works,
    /// It runs, and its health is not read.
    Unread,
    Unproven,
    Failed,
}

pub fn record_of(cx: &Context, spec: &Spec, group: &Text) -> Record {
    let (workload, key) = (&cx.site.workload, &spec.job.key);
    let all =
        || workload.of_job(key).filter(|each| each.group == *group && (each.is_wanted() || each.awaits_replacement()));
    let own = || all().filter(|each| each.job_version == Some(spec.version));
    let health = |each| cx.cluster.counted_health_of(cx.site, each, cx.now);
    let healths = || own().map(|each| health(each));
    let has_older = || all().any(|each| each.job_version < Some(spec.version) && health(each).problem().is_none());
    let allocations = workload.deployments.of_job(key).iter().filter(|each| each.job_version == spec.version);
    let deployment = allocations.max_by_key(|each| each.create_index);
    let has_failed = match deployment {
        Some(deployment) if deployment.status == DeploymentStatus::Failed => {
            // What failed it may have passed, if the group has since come up on it in full.
            own().next().is_none() || has_older() || healths().any(|each| each.problem().is_some())
        }
        _ if own().next().is_some() => {
            let is_rejected = own().all(|each| each.deployment_healthy == Some(false));
            (is_rejected || healths().all(|each| matches!(each.problem(), Some(UnhealthyReason::Crashed(_)))))
                && has_older()
        }
        // Nomad collects a failed deployment after an hour.
        None => {
            let is_current = workload.current_spec(key).is_some_and(|current| current.version == spec.version);
            spec.job.kind == JobType::Service
                && is_current
                && !spec.stable
                && !workload.is_being_scheduled(key)
                && has_older()
        }
        Some(_) => false,
    };
    match () {
        () if has_failed => Record::Failed,
        () if healths().any(|each| each.is_healthy()) => Record::Works,
        () if healths().any(|each| each.problem().is_none()) => Record::Unread,
        () if own().next().is_none() && spec.stable => Record::Works,
        () => Record::Unproven,
    }
}
