//! A group's allocations, sorted into the unwell and the well.

use crate::diagnosis::jobs::failures::{FailureMode, TaskFailure, is_well};
use crate::diagnosis::jobs::runs::allocations_with_runs;
use crate::diagnosis::prelude::*;

pub struct FailingGroup<'a> {
    pub job: Key,
    /// As the leading allocation runs it, or else as the job's current version has it.
    pub group: Option<&'a Group>,
    /// Ended ones too.
    pub allocations: Vec<&'a Allocation>,
    /// The most telling first.
    pub failures: Vec<TaskFailure<'a>>,
    /// The first of them, which stands for the rest.
    pub leading: TaskFailure<'a>,
    pub well: Vec<&'a Allocation>,
    /// The earliest and the latest that it can have begun to fail.
    pub began: RangeInclusive<Time>,
}

impl<'a> FailingGroup<'a> {
    /// `None` if no task is unwell, as when a node was lost. `seen` is what its findings tell of the start.
    pub fn of(cx: &Context<'a>, job: &Key, group: &Text, seen: RangeInclusive<Time>) -> Option<Self> {
        let workload = &cx.site.workload;
        let allocations: Vec<&Allocation> =
            allocations_with_runs(cx, job).filter(|each| each.group == *group).map(AsRef::as_ref).collect();
        let well: Vec<&Allocation> = allocations.iter().copied().filter(|each| is_well(cx, each)).collect();
        // A failure is over once its place is filled by an allocation that is well, or a later run has succeeded.
        let is_over = |each: &Allocation| {
            let follows = |other: &Allocation| {
                if each.job == other.job {
                    other.name == each.name && !each.awaits_replacement()
                } else {
                    other.has_succeeded()
                }
            };
            each.status == ClientStatus::Failed
                && well.iter().any(|other| other.created > each.created && follows(other))
        };
        let mut failures: Vec<TaskFailure> =
            allocations.iter().filter(|each| !is_over(each)).filter_map(|each| TaskFailure::of(cx, each)).collect();
        // An order that does not change with each crash keeps the same allocation's log in use.
        failures.sort_by_key(|each| {
            let rank = match each.mode {
                FailureMode::Crash(..) => 0,
                FailureMode::Check(..) => 1,
                FailureMode::Waiting(_) => 2,
            };
            let is_replaced = each.allocation.replacement.is_some();
            let is_serving = cx.cluster.health_of(cx.site, each.allocation, cx.now).is_healthy();
            (
                is_serving,
                rank,
                is_replaced,
                Reverse((each.allocation.job_version, each.allocation.created)),
                &each.allocation.id,
            )
        });
        let leading = *failures.first()?;
        // An old crash from which a task has recovered is not when this failure began.
        let is_over = |failure: &TaskFailure| cx.cluster.health_of(cx.site, failure.allocation, cx.now).is_healthy();
        if !is_over(&leading) {
            failures.retain(|failure| {
                !is_over(failure) || failure.allocation.job_version == leading.allocation.job_version
            });
        }
        let recent = || failures.iter().filter(|failure| failure.is_recent(cx.now));
        let latest = recent().map(|failure| failure.began_by().unwrap_or(*seen.end())).min().unwrap_or(*seen.end());
        let earliest = recent().map(TaskFailure::began_after).fold(latest, Time::min).max(*seen.start()).min(latest);
        let group = workload.group_of(leading.allocation).or_else(|| workload.current_spec(job)?.group(group));
        Some(Self { job: job.clone(), group, allocations, failures, leading, well, began: earliest..=latest })
    }
}
