//! The runs of a periodic or parameterized job, which is judged by them.

use crate::diagnosis::jobs::tasks::slots;
use crate::diagnosis::prelude::*;

/// How many of the newest runs are looked at. A parent may have thousands.
const RUNS_JUDGED: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Failed,
    Running,
    Unplaced,
    /// It was stopped, or its allocations are no longer listed.
    Unknown,
}

pub struct Run<'a> {
    pub job: &'a Job,
    pub outcome: Outcome,
    /// The newest in each place.
    pub allocations: Vec<&'a Allocation>,
}

impl<'a> Run<'a> {
    pub fn of(cx: &Context<'a>, job: &'a Job) -> Self {
        let allocations: Vec<&Allocation> = slots(cx, job).iter().filter_map(|slot| slot.first().copied()).collect();
        let is_running = allocations.iter().any(|each| !each.is_terminal());
        let is_blocked = cx.site.workload.evaluations.of_job(&job.key).iter().any(|each| each.is_blocked());
        // Before Nomad 2.0.1 a job is dead while it waits to be rescheduled.
        let will_retry =
            cx.site.workload.evaluations.of_job(&job.key).iter().any(|each| each.not_before > Some(cx.now));
        let outcome = match () {
            () if job.stopped || (job.is_dead() && allocations.is_empty()) => Outcome::Unknown,
            () if allocations.is_empty() || (is_blocked && !is_running) => Outcome::Unplaced,
            () if will_retry || is_running => Outcome::Running,
            () if allocations.iter().all(|each| each.has_succeeded()) => Outcome::Succeeded,
            () => Outcome::Failed,
        };
        Self { job, outcome, allocations }
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.outcome, Outcome::Succeeded | Outcome::Failed)
    }

    /// A periodic run's name ends in the second at which it was due. Its submit time is its parent's.
    pub fn launched(&self) -> Time {
        let stamp = self.job.key.name.rsplit_once("/periodic-").and_then(|(_, stamp)| stamp.parse::<i64>().ok());
        stamp.map_or(self.job.submitted, |stamp| Time::from_millis(stamp.saturating_mul(1000)))
    }

    pub fn ended(&self) -> Time {
        self.allocations.iter().map(|each| each.modified).max().unwrap_or(self.job.submitted)
    }
}

/// Newest first.
pub fn latest_runs<'a>(cx: &Context<'a>, parent: &Key) -> Vec<Run<'a>> {
    cx.site.workload.runs_of(parent).take(RUNS_JUDGED).map(|job| Run::of(cx, job)).collect()
}

/// The name under which a job is reported: its parent's, if it is a run.
pub fn reported_as(cx: &Context, job: &Key) -> Key {
    cx.site.workload.jobs.get(job).and_then(|job| job.parent_key()).unwrap_or_else(|| job.clone())
}

/// A job's own allocations, and those of its latest runs.
pub fn allocations_with_runs<'a>(cx: &Context<'a>, job: &Key) -> impl Iterator<Item = &'a Arc<Allocation>> + use<'a> {
    let workload = &cx.site.workload;
    workload.of_job(job).chain(workload.runs_of(job).take(RUNS_JUDGED).flat_map(|run| workload.of_job(&run.key)))
}
