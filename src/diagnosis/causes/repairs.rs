//! Whether the repair of a failing group is already under way, and what it still needs.

use super::failing_group::FailingGroup;
use super::inquiry::Inquiry;
use super::renderings::last_variable_write;
use crate::client::resources::file_time::FileTime;
use crate::diagnosis::jobs::failures::{FailureMode, TaskFailure};
use crate::diagnosis::jobs::waits::is_held_back;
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

/// What its templates read has changed since it last failed, and Nomad will not try it again soon.
pub fn retry_after_rewrite(inquiry: &mut Inquiry, group: &FailingGroup) -> Option<Advice> {
    let (cx, job) = (inquiry.cx, &group.job);
    let workload = &cx.site.workload;
    workload.jobs.get(job).filter(|job| job.is_long_running())?;
    let held = group.failures.iter().find(|failure| is_held_back(workload, failure.allocation, cx.now))?.allocation;
    let failed = group.failures.iter().filter_map(|failure| Some(failure.event()?.at)).max()?;
    let (file, _) = group.group?.configuration.iter().take(2).find_map(|file| {
        let written = last_variable_write(inquiry, job, file).map(|write| write.at);
        // Consul keeps no time for a key, but a task that waits still has its files rendered.
        let has_time = file.keys().next().is_some() && !file.path.contains("/secrets/") && !held.is_terminal();
        let (key, what) = ((held.id.clone(), file.path.clone()), format!("the time of {}", file.path));
        let rendered = has_time.then(|| *inquiry.read::<FileTime>(cx.site, key, cx.now, &what)?).flatten();
        Some((file, written.max(rendered).filter(|at| *at > failed)?))
    })?;
    let next = format!("Try again now, since {} changed after the last failure.", listed(&file.inputs, 3));
    Some(Advice::to_repair(next, &cx.site.id, RepairAction::Retry(job.clone())))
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
    let lacks_repair =
        |advice: &&mut Advice| advice.repair.is_none() && is_alone && has_worked && group.leading.is_lasting;
    if let Some(advice) = inquiry.found.advice.as_mut().filter(lacks_repair) {
        let next = format!("{} The other instances are healthy, so a new allocation may be too.", advice.next);
        *advice = Advice::to_repair(
            next,
            &inquiry.cx.site.id,
            RepairAction::Reschedule(group.job.clone(), allocation.id.clone()),
        );
    }
}
