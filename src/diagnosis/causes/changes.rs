//! Whether a new version of the job is what fails it.

use std::time::Duration;

use super::failing_group::FailingGroup;
use super::inquiry::Inquiry;
use crate::cluster::{
    Advice, Allocation, ChainStep, FieldChange, JobVersion, Key, ObjectRef, RepairAction, Spec, TaskEventType,
    TaskState, brief, seconds,
};
use crate::diagnosis::jobs::slots::RECOVERED;

/// A version that has run well for this long is not even mentioned.
const LONG_AGO: Duration = seconds(6 * 3600);
/// Failures of the version before count against it for this long before the new one was submitted.
const JUST_BEFORE: Duration = seconds(600);

pub fn investigate(inquiry: &mut Inquiry, suspect: &FailingGroup) {
    let cx = inquiry.cx;
    let Some(spec) = cx.site.workload.current_spec(&suspect.job) else { return };
    let (version, age) = (spec.version, cx.now.since(spec.job.submitted));
    // Each run is version 0 of a job of its own.
    let is_new = |each: &Allocation| {
        if spec.job.is_parent { each.created >= spec.job.submitted } else { each.job_version == Some(version) }
    };
    if version == 0 {
        return inquiry.rule_out("a change of the job: this is its first version".into());
    }
    let (new, old): (Vec<&Allocation>, Vec<&Allocation>) = suspect.allocations.iter().partition(|each| is_new(each));
    let has_worked = |each: &&Allocation| {
        each.deployment_healthy == Some(true) || suspect.well.iter().any(|well| well.id == each.id)
    };
    let has_run_well =
        new.iter().any(has_worked) && !suspect.leading.allocation.tasks().iter().any(fails_at_every_start);
    if has_run_well && age > LONG_AGO {
        return inquiry.rule_out(format!("a change of the job: version {version} is {} old", brief(age)));
    }
    let old_still_fails = suspect.failures.iter().any(|each| each.allocation.is_wanted() && !is_new(each.allocation));
    let failed_just_before = |each: &&Allocation| {
        has_worked(each)
            && each
                .last_failure()
                .is_some_and(|at| at < spec.job.submitted && spec.job.submitted.since(at) < JUST_BEFORE)
    };
    let began_before = suspect
        .failures
        .iter()
        .any(|each| is_new(each.allocation) && each.began_by().is_some_and(|at| at + seconds(3) < spec.job.submitted));
    if !is_new(suspect.leading.allocation)
        || began_before
        || (old_still_fails && old.iter().any(has_worked))
        || old.iter().any(failed_just_before)
    {
        return inquiry.rule_out(format!("version {version}: the job fails in an earlier version too"));
    }
    let Some(history) = inquiry.history(&suspect.job) else { return };
    let serving =
        suspect.well.iter().filter(|each| each.is_wanted() && !is_new(each)).filter_map(|each| each.job_version).max();
    let has_succeeded = spec.job.is_parent && old.iter().any(|each| each.has_succeeded());
    let last_good =
        serving.or(cx.site.workload.last_stable_version(&suspect.job)).or(has_succeeded.then_some(version - 1));
    let from = last_good.filter(|_| !has_run_well).unwrap_or(version - 1);
    let since_then: Vec<&JobVersion> =
        history.iter().filter(|each| each.number > from && each.number <= version).collect();
    let fields = || since_then.iter().flat_map(|each| &each.changes).flat_map(|changes| &changes.fields);
    let changed = since_then
        .first()
        .and_then(|each| each.changes.as_ref())
        .map(|changes| format!("; it changed {changes}"))
        .unwrap_or_default();
    if since_then.iter().all(|each| each.changes.is_some()) && fields().all(|each| !can_break_a_task(each)) {
        return inquiry.rule_out(format!("version {version}: its tasks are those of the version before{changed}"));
    }
    let is_out_of_memory = suspect.leading.event().is_some_and(|event| event.out_of_memory);
    let has_less_memory = is_out_of_memory && fields().any(|each| each.field.contains("Resources.Memory"));
    if has_run_well && !has_less_memory {
        return inquiry.rule_out(format!(
            "version {version}, submitted {} ago: it was healthy before this began{changed}",
            brief(age)
        ));
    }
    let comparison = match (serving, last_good) {
        (Some(older), _) => format!("version {older} is healthy beside it"),
        (None, Some(older)) => format!("version {older} was healthy"),
        (None, None) => {
            return inquiry.rule_out(format!("version {version}: no earlier version is known to have worked{changed}"));
        }
    };
    blame(inquiry, spec, &since_then, last_good, serving.is_none());
    if let Some(step) = &mut inquiry.found.origin {
        step.evidence.push(comparison);
    }
}

fn can_break_a_task(change: &FieldChange) -> bool {
    !(change.field == "Stop" || change.field.ends_with(".Count") || change.field.starts_with("VersionTag"))
}

/// A task that always crashes after a few seconds can pass a short `min_healthy_time` without ever having worked.
fn fails_at_every_start(task: &TaskState) -> bool {
    let starts = task
        .events
        .windows(2)
        .filter(|pair| pair[0].kind == TaskEventType::Started && pair[1].kind == TaskEventType::Terminated);
    let lengths: Vec<Duration> = starts.map(|pair| pair[1].at.since(pair[0].at)).collect();
    match lengths[..] {
        [first, .., last] => first < RECOVERED && last >= seconds(1) && first <= last * 2,
        _ => false,
    }
}

/// Names the job's current version as the cause. `versions` are those since the last good one, newest first.
pub fn blame(inquiry: &mut Inquiry, spec: &Spec, versions: &[&JobVersion], last_good: Option<u64>, likely: bool) {
    let (cx, job): (_, &Key) = (inquiry.cx, &spec.job.key);
    let line = |each: &&JobVersion| Some(format!("version {} changed {}", each.number, each.changes.as_ref()?));
    let step = ChainStep {
        kind: "change",
        name: format!("version {}", spec.version),
        summary: format!(
            "it {}began with version {} of {job}, submitted at {}Z",
            if likely { "likely " } else { "" },
            spec.version,
            spec.job.submitted.clock_seen_from(cx.now)
        ),
        evidence: versions.iter().take(3).filter_map(line).collect(),
        likely,
        object: Some(ObjectRef::Versions(job.clone(), last_good.map(|good| (good, spec.version)))),
    };
    inquiry.set_origin(step, &format!("{}since version {}", if likely { "likely " } else { "" }, spec.version));
    inquiry.found.advice = last_good.map(|version| {
        let next = format!("Correct the job, or revert it to version {version}, the last that worked.");
        Advice::to_repair(next, &cx.site.id, RepairAction::Revert { job: job.clone(), version, with_old_counts: false })
    });
}
