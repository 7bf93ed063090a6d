//! Decides which nodes to probe: those on screen, those in doubt, and slowly all the rest.

use crate::engine::prelude::*;

/// Up to this many nodes are probed at once whenever there is a reason to.
pub const HANDFUL: usize = 40;
const ON_SCREEN: Duration = seconds(5);
const SWEEP: Duration = seconds(60);
/// About what the sweep's rate limit gives each node.
const SLOW_SWEEP_EACH: Duration = seconds(2);
/// A silent node is probed again after as long as it has been silent, within these bounds.
const SILENT: (Duration, Duration) = (seconds(3), seconds(10));
/// In a large region, all silent nodes together get no more than one such probe in this time.
const EACH_SILENT: Duration = seconds(2);
/// A client's agent that could not be asked is left alone for this long.
const UNASKABLE: Duration = seconds(60);

pub fn wanted(cx: &Context) -> Vec<(Priority, Query)> {
    let site = cx.site;
    let nodes = site.workload.nodes.iter().filter(|node| node.is_ready());
    let ready: Vec<(&Node, Heartbeats)> = nodes.map(|node| (&**node, site.heartbeats(&node.id))).collect();
    // Where nodes get so long that the slow sweep reaches them all in good time, there is no hurry.
    let slow_sweep = SLOW_SWEEP_EACH.saturating_mul(ready.len().try_into().unwrap_or(u32::MAX));
    let failover = site
        .raft
        .failover(cx.now)
        .filter(|_| ready.len() <= HANDFUL || site.raft.failover_ttl() < slow_sweep.saturating_mul(4));
    let election = failover.map(|failover| failover.began);
    // In a small region one node's death is a reason to look at the others.
    let outage =
        site.workload.nodes.iter().filter(|_| ready.len() <= HANDFUL).filter_map(|node| node.down_since()).max();
    let silent = ready.iter().filter(|(_, heartbeats)| heartbeats.silent_since().is_some()).count();
    let few_silent = silent <= HANDFUL / 2;
    let shortest = EACH_SILENT * u32::try_from(silent.min(HANDFUL) * usize::from(site.is_large())).unwrap_or_default();
    let few_unprobed = ready.iter().filter(|(_, heartbeats)| heartbeats.probe.is_none()).count() <= HANDFUL;

    let mut due: Vec<(Priority, Option<Time>, &Node)> = Vec::new();
    let mut queries = Vec::new();
    for (node, heartbeats) in ready {
        let probed = heartbeats.probe.map(|(at, _)| at);
        let older_than = |span| probed.is_none_or(|at| cx.now.since(at) >= span);
        let on_screen = site.focus.contains(&node.id);
        let in_doubt = heartbeats.silent_since().filter(|_| few_silent || election.is_some());
        let is_urgent = probed < election.max(outage)
            || (probed.is_none() && few_unprobed)
            || (on_screen && older_than(ON_SCREEN))
            || in_doubt.is_some_and(|since| older_than(cx.now.since(since).clamp(SILENT.0, SILENT.1).max(shortest)));
        if is_urgent || older_than(SWEEP) {
            due.push((if is_urgent { Priority::Probe } else { Priority::Sweep }, probed, node));
        }
        if on_screen || heartbeats.is_overdue() || (few_silent && in_doubt.is_some()) {
            queries.extend(heartbeat(cx, node));
        }
    }
    due.sort_by_key(|(priority, probed, node)| (*priority, *probed, &node.id));
    queries
        .extend(due.into_iter().take(HANDFUL * 2).map(|(priority, _, node)| (priority, Query::Probe(node.id.clone()))));
    queries
}

fn heartbeat(cx: &Context, node: &Node) -> Option<(Priority, Query)> {
    let query = Query::Heartbeat(node.id.clone(), node.detail.as_ref()?.http_address.clone().non_empty()?);
    let pause = |failed: bool| if failed { UNASKABLE } else { ON_SCREEN };
    let is_due = cx.site.reads.get(&query).is_none_or(|read| cx.now.since(read.at) >= pause(read.failure.is_some()));
    is_due.then_some((Priority::Heartbeat, query))
}

#[cfg(test)]
mod tests {
    use crate::client::input::Event;
    use crate::cluster::{Node, Priority, Provider, Query};
    use crate::testing::{TestCluster, east};

    fn probes(cluster: &TestCluster, priority: Priority) -> Vec<Query> {
        let queries = cluster.engine.pending_queries().get(&east()).cloned().unwrap_or_default();
        queries.iter().filter(|(own, _)| *own == priority).map(|(_, query)| query.clone()).collect()
    }

    #[test]
    fn a_job_that_looks_troubled_is_read_before_the_others() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        let mut spec = cluster.specs[0].clone();
        spec.job.key.name = "without-allocations".into();
        cluster.specs.push(spec.clone());
        cluster.ignore = |query| matches!(query, Query::Job(_));
        assert_eq!(probes(cluster.pass(1), Priority::FullRead)[0], Query::Job(spec.job.key));
    }

    #[test]
    fn in_a_large_region_each_silent_node_is_probed_less_often_the_more_there_are() {
        let pause_with = |silent: usize| {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
            cluster.nodes =
                (0..201).map(|number| Node { id: number.to_string().into(), ..cluster.nodes[0].clone() }).collect();
            cluster.silent = (0..silent).collect();
            let last_probe = |cluster: &mut TestCluster| {
                let observation = cluster.pass(1).observation();
                observation.site(&east()).unwrap().1.heartbeats(&"0".into()).probe.unwrap().0
            };
            cluster.pass(20);
            let mut probed: Vec<_> = (0..70).map(|_| last_probe(&mut cluster)).collect();
            probed.dedup();
            probed[2].since(probed[1]).as_secs()
        };
        assert_eq!((pause_with(1), pause_with(15)), (10, 30));
    }

    #[test]
    fn a_large_region_is_swept_slowly_except_on_screen_and_after_an_election() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.nodes =
            (0..1000).map(|number| Node { id: number.to_string().into(), ..cluster.nodes[0].clone() }).collect();
        cluster.ignore = |query| matches!(query, Query::Probe(_));
        assert!(probes(cluster.pass(1), Priority::Probe).is_empty() && !probes(&cluster, Priority::Sweep).is_empty());
        assert!(cluster.unchecked("node-unreachable").unwrap().contains("1000 nodes"));
        cluster.tell(Event::Focus(vec![(east(), "777".into())]));
        assert_eq!(probes(cluster.pass(1), Priority::Probe), [Query::Probe("777".into())]);
        cluster.elect(1);
        assert!(probes(cluster.pass(1), Priority::Sweep).is_empty() && probes(&cluster, Priority::Probe).len() > 40);
    }
}
