//! The wait for one allocation to be healthy, after it was restarted or replaced.

use std::sync::{Mutex, PoisonError};

use crate::actions::planned_step::Progress;
use crate::actions::prelude::*;

/// A task that cannot start has exited by then, and its client has reported that.
const SHORTEST_HOLD: Duration = seconds(5);

/// Waits for one allocation to be healthy, and to stay so for its group's `min_healthy_time`.
#[derive(Clone)]
pub struct HealthGate {
    runner: ActionRunner,
    site: SiteId,
    job: Key,
    planned: Time,
    hold: Duration,
    deadline: Duration,
    /// Why its checks in Consul cannot be read, if it has some.
    unwatched: Option<&'static str>,
    healthy_since: Arc<Mutex<Option<Time>>>,
}

impl HealthGate {
    /// Refuses one of several steps if its end cannot be told.
    pub async fn new(runner: &ActionRunner, intent: &Intent, allocation: &Allocation) -> Result<Self> {
        let site = &intent.site;
        let state = runner.read_health(site, &[&allocation.job].into(), Some(&allocation.id)).await?;
        let unread = || Refusal(format!("the job version that {} runs cannot be read", allocation.id.short()));
        let group = state.region.workload.group_of(allocation).ok_or_else(unread)?;
        let unwatched = group.services.iter().filter(|each| each.has_checks).find_map(|declared| {
            match state.cluster.registry_for(&state.region, allocation, declared, state.now) {
                Err(UnknownReason::NotWatched(why)) => Some(why),
                _ => None,
            }
        });
        if let Some(why) = unwatched.filter(|_| intent.is_one_of_several) {
            return Err(Refusal(format!(
                "each allocation must be healthy before the next is taken, and the checks of {} cannot be read ({why})",
                allocation.name
            )));
        }
        // Until a check has run once more, its result may be from before the action.
        let check_period = group.services.iter().map(|each| each.check_period).max().unwrap_or_default();
        let hold = group.update.min_healthy_time.max(check_period).max(SHORTEST_HOLD);
        let stopping = group.shutdown_delay.saturating_add(group.stopping_time);
        let deadline = group.update.healthy_deadline.saturating_add(stopping).saturating_add(hold);
        Ok(Self {
            runner: runner.clone(),
            site: site.clone(),
            job: allocation.job.clone(),
            planned: state.now,
            hold,
            deadline,
            unwatched,
            healthy_since: Arc::default(),
        })
    }

    /// The group's `healthy_deadline`, with the time to stop and the time to stay healthy.
    pub fn deadline(&self) -> Duration {
        self.deadline
    }

    /// For the plan.
    pub fn promise(&self) -> String {
        match self.unwatched {
            Some(why) => format!("It counts as done once it runs; its checks are not read ({why})."),
            None => format!("It counts as done once it has been healthy for {}.", brief(self.hold)),
        }
    }

    fn has_crashed_twice(&self, allocation: &Allocation) -> bool {
        allocation.tasks().iter().any(|task| task.crashes().filter(|crash| crash.at > self.planned).count() > 1)
    }

    /// `subject` names the allocation in what is reported.
    pub async fn progress(&self, id: &Text, subject: &str) -> Result<Progress> {
        let state = self.runner.read_health(&self.site, &[&self.job].into(), Some(id)).await?;
        let Some(allocation) = state.region.workload.allocations.get(id) else {
            return Ok(Progress::Failed(format!("{subject} no longer exists")));
        };
        let mut healthy_since = self.healthy_since.lock().unwrap_or_else(PoisonError::into_inner);
        let since = healthy_since.take().unwrap_or(state.now);
        let word = match state.health(allocation) {
            AllocationHealth::Healthy => "is healthy",
            AllocationHealth::Unknown(UnknownReason::NotWatched(_)) => "runs; Consul was not read",
            AllocationHealth::Unknown(why) => {
                return Err(Refusal(format!("the health of {subject} is unknown: {}", why.reason(&state.region))));
            }
            AllocationHealth::Unhealthy(UnhealthyReason::Stopped)
                if allocation.status == ClientStatus::Complete && allocation.desired == DesiredStatus::Run =>
            {
                return Ok(Progress::Reached(format!("{subject} has run to its end"), None));
            }
            AllocationHealth::Unhealthy(problem) if !allocation.is_wanted() => {
                return Ok(Progress::Failed(format!("{subject} is {}: {problem}", allocation.status)));
            }
            AllocationHealth::Unhealthy(problem @ UnhealthyReason::Crashed(_))
                if self.has_crashed_twice(allocation) =>
            {
                return Ok(Progress::Failed(format!("{subject} keeps crashing: {problem}")));
            }
            AllocationHealth::Unhealthy(problem) => {
                return Ok(Progress::Waiting(format!("{subject} is not healthy: {problem}")));
            }
        };
        *healthy_since = Some(since);
        Ok(if state.now.since(since) >= self.hold {
            Progress::Reached(format!("{subject} {word}"), None)
        } else {
            Progress::Holding(format!("{subject} {word}, and must stay so for {}", brief(self.hold)))
        })
    }
}
