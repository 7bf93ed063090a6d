//! Moves a cluster's timestamps onto the console's clock, where the two differ.

use std::sync::Arc;

use crate::cluster::{Allocation, Change, Deployment, Evaluation, Job, Node, Skew, Time, Update};

pub trait Shift {
    fn shift(&mut self, by: Skew);
}

impl Shift for Time {
    fn shift(&mut self, by: Skew) {
        *self = *self + by;
    }
}

pub fn shift_all<'a, T: Shift + 'a>(items: impl IntoIterator<Item = &'a mut T>, by: Skew) {
    items.into_iter().for_each(|item| item.shift(by));
}

impl Shift for Job {
    fn shift(&mut self, by: Skew) {
        self.submitted.shift(by);
    }
}

impl Shift for Allocation {
    fn shift(&mut self, by: Skew) {
        shift_all([&mut self.created, &mut self.modified], by);
        for task in self.tasks.iter_mut().flat_map(Arc::make_mut) {
            shift_all(task.events.iter_mut().map(|event| &mut event.at).chain(&mut task.started), by);
        }
    }
}

impl Shift for Node {
    fn shift(&mut self, by: Skew) {
        let events = self.detail.iter_mut().flat_map(|detail| &mut detail.events).map(|event| &mut event.at);
        let drivers = self.drivers.iter_mut().flat_map(|driver| &mut driver.failing_since);
        shift_all(events.chain(drivers).chain(&mut self.drain_began), by);
    }
}

impl Shift for Evaluation {
    fn shift(&mut self, by: Skew) {
        shift_all(self.not_before.iter_mut().chain([&mut self.created]), by);
    }
}

impl Shift for Deployment {
    fn shift(&mut self, by: Skew) {
        shift_all(&mut self.progress_by, by);
    }
}

impl Shift for Change {
    fn shift(&mut self, by: Skew) {
        match self {
            Self::Node(node) => node.shift(by),
            Self::Job(spec) => spec.job.shift(by),
            Self::Allocation(allocation) => allocation.shift(by),
            Self::Evaluation(evaluation) => evaluation.shift(by),
            Self::Deployment(deployment) => deployment.shift(by),
            _ => {}
        }
    }
}

impl Shift for Update {
    fn shift(&mut self, by: Skew) {
        match self {
            Self::Autopilot(servers) => shift_all(servers.iter_mut().flat_map(|server| &mut server.stable_since), by),
            Self::Nodes(listing) => shift_all(&mut listing.rows, by),
            Self::Jobs(listing) => shift_all(&mut listing.rows, by),
            Self::Allocations(listing) => shift_all(&mut listing.rows, by),
            Self::Evaluations(listing) => shift_all(&mut listing.rows, by),
            Self::Deployments(listing) => shift_all(&mut listing.rows, by),
            Self::Events(_, changes) => shift_all(changes, by),

            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Provider, Skew, seconds};
    use crate::testing::{START, TestCluster};

    #[test]
    fn a_cluster_whose_clock_is_off_is_judged_by_that_clock() {
        for cluster_time in [START - seconds(600), START + seconds(600)] {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
            cluster.skew = Skew::default().updated(cluster_time, START);
            for (allocation, age) in cluster.allocations.iter_mut().zip([0, 120]) {
                (allocation.desired, allocation.modified) = ("stop".into(), cluster_time - seconds(age));
            }
            let found = cluster.pass(3).only("alloc-wont-stop");
            assert_eq!(
                (found.signal.names.allocation.unwrap(), found.since),
                (cluster.allocations[1].id.clone(), START - seconds(120))
            );
        }
    }
}
