//! Moves a cluster's timestamps onto the console's clock, where the two differ.

use crate::cluster::AgentWarnings;
use crate::cluster::{Job, Skew, Time};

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

impl Shift for AgentWarnings {
    fn shift(&mut self, by: Skew) {
        let of_patterns = self.patterns.iter_mut().flat_map(|pattern| [&mut pattern.first, &mut pattern.last]);
        shift_all(of_patterns.chain(&mut self.wins).chain([&mut self.from, &mut self.to]), by);
    }
}

impl Shift for Job {
    fn shift(&mut self, by: Skew) {
        self.submitted.shift(by);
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
