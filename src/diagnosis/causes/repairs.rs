//! Whether the repair of a failing group is already under way, and what it still needs.

use super::failing_group::FailingGroup;
use super::inquiry::Inquiry;
use crate::diagnosis::jobs::failures::{FailureMode, TaskFailure};
use crate::diagnosis::prelude::*;

/// A newer version than any that fails is being deployed. Advice about the old one would undo that.
pub fn under_way(cx: &Context, group: &FailingGroup) -> Option<Advice> {
    let (workload, job) = (&cx.site.workload, &group.job);
    let deployment = workload.latest_deployment(job).filter(|deployment| deployment.is_active())?;
    let version = deployment.job_version;
    let is_older = |failure: &TaskFailure| failure.allocation.job_version.is_some_and(|own| own < version);
    let is_starting = |failure: &TaskFailure| !failure.is_lasting && !matches!(failure.mode, FailureMode::Crash(..));
    if !is_older(&group.leading) || !group.failures.iter().all(|failure| is_older(failure) || is_starting(failure)) {
        return None;
    }
    Some(if workload.is_ready_for_promotion(deployment) {
        let next = format!("The canaries of version {version} are healthy. Promote them, to replace those that fail.");
        Advice::to_repair(next, &cx.site.id, RepairAction::Promote(job.clone()))
    } else {
        let (healthy, desired) = (deployment.healthy, deployment.desired);
        let next = format!(
            "Version {version} is replacing those that fail, and {healthy} of {desired} are healthy. Wait for it."
        );
        Advice::new(next, format!("nomadscope check --wait 5m {}", deployment.id.short()))
    })
}

/// What one instance alone gets wrong, with nothing outside it to blame, lies in that allocation's own state.
pub fn replace_lone_instance(inquiry: &mut Inquiry, group: &FailingGroup) {
    let allocation = group.leading.allocation;
    // The others rendered their templates earlier, so that they run says nothing of a new one.
    if inquiry.found.replacement_would_fail || group.leading.event().is_some_and(TaskEvent::is_held_by_template) {
        return;
    }
    let is_alone = group.failures.len() == 1
        && group.well.iter().any(|well| well.job_version == allocation.job_version && well.is_wanted());
    let has_worked = allocation.deployment_healthy == Some(true) && allocation.is_wanted();
    if let Some(advice) = inquiry.found.advice.as_mut().filter(|_| is_alone && has_worked && group.leading.is_lasting) {
        let next = format!("{} The other instances are healthy, so a new allocation may be too.", advice.next);
        *advice = Advice::to_repair(
            next,
            &inquiry.cx.site.id,
            RepairAction::Reschedule(group.job.clone(), allocation.id.clone()),
        );
    }
}
