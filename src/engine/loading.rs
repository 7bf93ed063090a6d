//! Holds the rules back while a command reads a large region, so that each job is judged once and not after each reply.

use super::Engine;
use crate::engine::prelude::*;

/// A read that takes longer is judged as it comes, so that a slow or broken region still shows what is known of it.
const LONGEST_LOADING: Duration = seconds(3);

impl Engine {
    /// For a session that shows nothing before its first read is complete.
    pub fn load_before_judging(&mut self) {
        self.loads_first = true;
    }

    pub fn is_loading(&self, now: Time) -> bool {
        let mut sites = self.clusters.iter().flat_map(|cluster| cluster.sites.values());
        self.loads_first
            && !self.synced
            && self.began.is_some_and(|began| now.since(began) < LONGEST_LOADING)
            && sites.any(|site| site.is_large() && is_being_read(site, now))
    }

    pub(super) fn set_loading(&mut self, is_loading: bool) {
        for cluster in &mut self.clusters {
            if std::mem::replace(&mut cluster.is_loading, is_loading) && !is_loading {
                // Everything is then judged again.
                self.readable_sources.clear();
                self.loads_first = false;
            }
        }
    }
}

fn is_being_read(site: &Site, now: Time) -> bool {
    let is_awaited = |query: Query| site.why_unread(&query) == Unreadable::NotYetRead;
    let lacks_spec = |job: &&Arc<Job>| job.needs_spec() && site.workload.current_spec(&job.key).is_none();
    let lists = [Source::Jobs, Source::Allocations, Source::Services];
    lists.into_iter().any(|list| site.coverage.check(list, now) == Err(Unreadable::NotYetRead))
        || site.registry.unread().any(|service| is_awaited(Query::Service(service.clone())))
        || site.workload.jobs.iter().filter(lacks_spec).any(|job| is_awaited(Query::Job(job.key.clone())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestCluster;

    /// One allocation lacks its registration.
    fn large_region() -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
        let spare = cluster.nodes[4].clone();
        cluster.nodes.extend((0..200).map(|number| Node { id: format!("spare-{number}").into(), ..spare.clone() }));
        cluster.registrations.pop();
        cluster.engine.load_before_judging();
        cluster
    }

    #[test]
    fn what_was_held_back_is_judged_as_soon_as_the_last_reply_is_in() {
        let mut cluster = large_region();
        cluster.ignore = |query| matches!(query, Query::Job(_));
        cluster.pass(1).relists = false;
        assert!(cluster.region().job_health.is_empty() && !cluster.observation().synced);
        cluster.ignore = |_| false;
        assert_eq!(cluster.pass(1).open("service-missing").len(), 1);
        assert_eq!(cluster.region().health(), HealthCounts { healthy: 2, unknown: 0, wanted: 3 });
    }

    #[test]
    fn a_read_that_hangs_holds_the_rules_back_only_briefly() {
        let mut cluster = large_region();
        cluster.ignore = |query| matches!(query, Query::Job(_));
        cluster.nodes[0].status = NodeStatus::Down;
        assert!(cluster.pass(3).open("node-down").is_empty());
        assert_eq!(cluster.pass(1).open("node-down").len(), 1);
    }
}
