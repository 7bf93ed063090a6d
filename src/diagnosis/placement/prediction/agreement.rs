//! Whether a region has become what was predicted.

use crate::diagnosis::jobs::tasks::described;
use crate::diagnosis::prelude::*;

/// A task that is going to fail at its start has nearly always done so by then.
pub const RUNS_FOR: Duration = seconds(10);
/// The scheduler has had its turn by then.
const SCHEDULING: Duration = seconds(5);
/// Clocks that differ by less are taken to agree.
const CLOCK_TOLERANCE: Duration = seconds(2);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agreement {
    Agrees(String),
    NotYet(String),
    Cannot(String),
}

/// `sent` is when the action's request went out.
pub fn agreement(cx: &Context, prediction: &Prediction, sent: Time) -> Agreement {
    let all: Vec<Agreement> = prediction.groups.iter().map(|group| of_group(cx, group, sent)).collect();
    let agreeing = all.iter().map(|each| if let Agreement::Agrees(words) = each { Some(words) } else { None });
    match agreeing.collect::<Option<Vec<_>>>() {
        Some(words) => Agreement::Agrees(listed(words, 4)),
        None => all.into_iter().max().unwrap_or(Agreement::NotYet(String::new())),
    }
}

fn of_group(cx: &Context, predicted: &GroupPrediction, sent: Time) -> Agreement {
    let (workload, name) = (&cx.site.workload, predicted.name());
    let all = || workload.of_job(&predicted.job).filter(|each| each.group == predicted.group).map(AsRef::as_ref);
    let is_new = |each: &Allocation| each.created + CLOCK_TOLERANCE >= sent;
    let health = |each| cx.cluster.health_of(cx.site, each, cx.now);
    let has_failed = |each: &&Allocation| {
        each.status == ClientStatus::Failed
            || (each.is_wanted()
                && (each.deployment_healthy == Some(false)
                    || each.tasks().iter().flat_map(TaskState::crashes).count() > 1))
    };
    let problem = |each: &Allocation| {
        format!("{} is {}", described(each), cx.cluster.health_of(cx.site, each, cx.now).describe(cx.site))
    };
    let serves = |each: &&Allocation| match cx.cluster.health_of(cx.site, each, cx.now) {
        AllocationHealth::Healthy | AllocationHealth::Unknown(UnknownReason::NotWatched(_)) => true,
        AllocationHealth::Unknown(_) => !is_new(each),
        AllocationHealth::Unhealthy(_) => false,
    };
    let (serving, placed) = (all().filter(serves).count(), all().filter(|each| each.is_wanted()).count());
    let unread = all().filter(|each| matches!(health(each), AllocationHealth::Unknown(_))).count();
    let unread = if unread > 0 { format!(" (the health of {unread} was not read)") } else { String::new() };
    let words =
        format!("{name} has {} of {} healthy{unread}", serving.min(predicted.wanted_after), predicted.wanted_after);
    if let Some(failed) =
        all().filter(|each| is_new(each) && !serves(each)).find(has_failed).filter(|_| predicted.goal > 0)
    {
        return Agreement::Cannot(format!("{words}; {}", problem(failed)));
    }
    let evaluations = workload.evaluations.of_job(&predicted.job);
    let is_blocked = evaluations.iter().any(|each| each.is_blocked());
    let has_more_to_come = workload.is_being_scheduled(&predicted.job)
        || evaluations.iter().any(|each| each.not_before > Some(cx.now))
        || (!is_blocked && workload.latest_deployment(&predicted.job).is_some_and(|each| each.is_active()));
    let surplus =
        all().filter(|each| !each.is_terminal() && !each.canary).count().saturating_sub(predicted.wanted_after);
    let is_young = |each: &&Allocation| {
        is_new(each)
            && each.tasks().iter().filter_map(|task| task.started).max().is_none_or(|at| cx.now.since(at) < RUNS_FOR)
    };
    match all().find(|each| each.is_wanted() && is_new(each) && !serves(each)) {
        Some(starting) if serving < predicted.goal => Agreement::NotYet(format!("{words}; {}", problem(starting))),
        _ if placed < predicted.goal && !has_more_to_come && cx.now.since(sent) > SCHEDULING => {
            let why = if is_blocked { "cannot place" } else { "does not place" };
            Agreement::Cannot(format!("{words}; Nomad {why} {}", predicted.goal - placed))
        }
        _ if serving < predicted.goal => Agreement::NotYet(words),
        _ if surplus > 0 && predicted.wanted_after < predicted.wanted_now => {
            Agreement::NotYet(format!("{words}; {surplus} more still run"))
        }
        _ if all().filter(serves).any(|each| is_young(&each)) => {
            Agreement::NotYet(format!("{words}, and must stay so for {}", brief(RUNS_FOR)))
        }
        _ => Agreement::Agrees(words),
    }
}
