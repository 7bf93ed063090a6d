//! Allocations that sit out Nomad's restart delay or reschedule delay.

use crate::diagnosis::prelude::*;

/// A shorter wait is over before a plan could be read and confirmed.
pub const WORTH_ENDING: Duration = seconds(20);

/// When Nomad next starts a task of it, or replaces it. `None` if it does not wait.
pub fn next_try(workload: &Workload, allocation: &Allocation, now: Time) -> Option<Time> {
    let is_ahead = |at: &Time| *at > now;
    if allocation.awaits_replacement() {
        let evaluations = workload.evaluations.of_job(&allocation.job).iter().filter(|each| !each.is_finished());
        return evaluations.filter_map(|each| each.not_before).filter(is_ahead).min();
    }
    allocation.tasks().iter().filter(|_| allocation.is_wanted()).filter_map(TaskState::next_try).filter(is_ahead).max()
}

/// It has failed, and Nomad will not try it again soon, or not at all.
pub fn is_held_back(workload: &Workload, allocation: &Allocation, now: Time) -> bool {
    next_try(workload, allocation, now).map_or(allocation.awaits_replacement(), |at| at.since(now) >= WORTH_ENDING)
}

/// The waiting allocations of one job.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub job: Key,
    pub allocations: usize,
    pub first_try: Time,
}

impl Wait {
    pub fn of(workload: &Workload, job: &Key, now: Time) -> Option<Self> {
        let tries: Vec<Time> = workload.of_job(job).filter_map(|each| next_try(workload, each, now)).collect();
        Some(Self { job: job.clone(), allocations: tries.len(), first_try: tries.into_iter().min()? })
    }

    pub fn sentence(&self, now: Time) -> String {
        let (waiting, left) = (counted(self.allocations, "allocation"), brief(self.first_try.since(now)));
        format!("next try in {left}, for {waiting} of {}", self.job)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestCluster;

    #[test]
    fn a_task_waits_from_its_restarting_event_until_the_delay_ends_or_it_is_tried() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.task_events(0, &["Terminated: Exit Code: 1", "Restarting", "Alloc Unhealthy"]);
        let task = cluster.task(0);
        task.state = TaskStatus::Pending;
        let restarting = task.events.len() - 2;
        task.events[restarting].start_delay = seconds(600);
        let ends = task.events[restarting].at + seconds(600);
        let at = |cluster: &TestCluster, now| next_try(&Workload::default(), &cluster.allocations[0], now);
        assert_eq!([at(&cluster, ends - seconds(1)), at(&cluster, ends)], [Some(ends), None]);
        cluster.task_events(0, &["Driver: Downloading image"]);
        assert_eq!(at(&cluster, ends - seconds(1)), None);
    }
}
