//! Allocations whose own tasks are unwell, as opposed to those that lost their node or were never placed.

use crate::diagnosis::jobs::slots::crashing_since;
use crate::diagnosis::prelude::*;

/// A task that runs again counts as unwell for this long after a crash.
const AFTER_CRASH: Duration = seconds(180);
/// A failed allocation that was replaced still says something about its node for this long.
const AFTER_FAILURE: Duration = seconds(600);
/// Checks fail and tasks wait for this long at any start.
const STARTING: Duration = seconds(180);

#[derive(Clone, Copy)]
pub enum FailureMode<'a> {
    /// An exit, a failed start or a restart by a check.
    Crash(&'a TaskState, &'a TaskEvent),
    Check(&'a Registration, &'a Site),
    /// With the latest event.
    Waiting(Option<&'a TaskEvent>),
}

#[derive(Clone, Copy)]
pub struct TaskFailure<'a> {
    pub allocation: &'a Allocation,
    pub mode: FailureMode<'a>,
    /// It is neither an ordinary start nor one crash from which the task has come back.
    pub is_lasting: bool,
}

impl<'a> TaskFailure<'a> {
    pub fn of(cx: &Context<'a>, allocation: &'a Allocation) -> Option<Self> {
        if !allocation.is_wanted() && allocation.status != ClientStatus::Failed {
            return None;
        }
        if allocation.restarts() == 0 && cx.site.was_counted_healthy(allocation) {
            return None;
        }
        let crashes = allocation.tasks().iter().filter_map(|task| Some((task, task.last_crash()?)));
        let recent =
            crashes.filter(|(_, crash)| cx.now.since(crash.at) < AFTER_CRASH).max_by_key(|(_, crash)| crash.at);
        let has_started = cx.now.since(allocation.created) > STARTING || allocation.deployment_healthy.is_some();
        let (mode, is_lasting) = match (cx.cluster.health_of(cx.site, allocation, cx.now).problem(), recent) {
            (Some(UnhealthyReason::Crashed(event)), _) => {
                let event = event?;
                let owns = |task: &&TaskState| task.events.iter().any(|own| std::ptr::eq(own, event));
                (
                    FailureMode::Crash(allocation.tasks().iter().find(owns)?, event),
                    !allocation.is_back_after_one_crash(),
                )
            }
            (
                Some(
                    UnhealthyReason::NodeDown
                    | UnhealthyReason::NodeSilent
                    | UnhealthyReason::Stopped
                    | UnhealthyReason::Maintenance,
                ),
                _,
            ) => {
                return None;
            }
            (_, Some((task, crash))) => (FailureMode::Crash(task, crash), task.crashes().count() > 1),
            (Some(UnhealthyReason::CheckFailing(entry, site, _)), None) => {
                (FailureMode::Check(entry, site), has_started)
            }
            (Some(UnhealthyReason::NotRunning(event)), None) => {
                let since = event.map_or(allocation.created, |event| event.at);
                (FailureMode::Waiting(event), cx.now.since(since) > STARTING && !event.is_some_and(is_download))
            }
            (_, None) => return None,
        };
        Some(Self { allocation, mode, is_lasting })
    }

    pub fn event(&self) -> Option<&'a TaskEvent> {
        match self.mode {
            FailureMode::Crash(_, event) => Some(event),
            FailureMode::Waiting(event) => event,
            FailureMode::Check(..) => None,
        }
    }

    /// Nomad's own words for it.
    pub fn message(&self) -> String {
        match (self.event(), self.mode) {
            (Some(event), _) if event.out_of_memory => "out of memory".into(),
            (Some(event), _) => event.message.to_string(),
            (None, FailureMode::Check(entry, _)) => format!("{} fails its check", entry.service.name),
            (None, _) => "its client has not picked it up".into(),
        }
    }

    /// By when it had begun. Nothing records when a check turned red.
    pub fn began_by(&self) -> Option<Time> {
        match self.mode {
            FailureMode::Crash(task, event) => Some(crashing_since(task).map_or(event.at, |(at, _)| at)),
            FailureMode::Waiting(event) => event.map(|event| event.at),
            FailureMode::Check(..) => None,
        }
    }

    /// The earliest that it can have begun, given that Nomad keeps only ten events.
    pub fn began_after(&self) -> Time {
        match self.mode {
            FailureMode::Crash(task, event) if task.has_full_history() && event.kind == TaskEventType::Terminated => {
                self.began_by().unwrap_or(event.at)
            }
            _ => self.allocation.created,
        }
    }

    pub fn is_recent(&self, now: Time) -> bool {
        self.allocation.is_wanted() || now.since(self.allocation.modified) < AFTER_FAILURE
    }
}

pub fn is_download(event: &TaskEvent) -> bool {
    event.kind == TaskEventType::Driver || event.kind == TaskEventType::DownloadingArtifacts
}

/// Healthy as far as anything that is watched can tell, with no recent crash; or a batch allocation that succeeded.
pub fn is_well(cx: &Context, allocation: &Allocation) -> bool {
    if allocation.status == ClientStatus::Complete {
        let job = cx.site.workload.jobs.get(&allocation.job);
        return allocation.has_succeeded() && job.is_some_and(|job| job.kind.is_batch() && !job.stopped);
    }
    allocation.last_failure().is_none_or(|at| cx.now.since(at) >= AFTER_CRASH)
        && (cx.site.was_counted_healthy(allocation)
            || matches!(
                cx.cluster.health_of(cx.site, allocation, cx.now),
                AllocationHealth::Healthy | AllocationHealth::Unknown(UnknownReason::NotWatched(_))
            ))
}

/// The lasting, recent troubles of those jobs that pass `is_wanted`.
pub fn in_region<'a>(cx: &Context<'a>, is_wanted: impl Fn(&Key) -> bool) -> Vec<TaskFailure<'a>> {
    let workload = &cx.site.workload;
    let is_judged = |job: &Key| is_wanted(job) && crate::diagnosis::jobs::tasks::active_job(cx, job).is_some();
    let crashed = workload.crashes.keys().filter(|job| is_judged(job)).flat_map(|job| workload.of_job(job));
    let short = cx.site.job_health.iter().filter(|(job, counts)| counts.is_short() && is_judged(job));
    let unhealthy = short.filter_map(|(job, _)| cx.site.not_healthy.get(job)).flat_map(|ids| ids.iter());
    let mut all: Vec<&Allocation> = crashed
        .filter(|each| each.last_failure().is_some())
        .chain(unhealthy.filter_map(|id| workload.allocations.get(id)))
        .filter(|each| !each.is_back_after_one_crash())
        .map(AsRef::as_ref)
        .collect();
    all.sort_unstable_by_key(|each| (each.created, &each.id));
    all.dedup_by_key(|each| &each.id);
    all.into_iter()
        .filter_map(|each| TaskFailure::of(cx, each))
        .filter(|each| each.is_lasting && each.is_recent(cx.now))
        .collect()
}
