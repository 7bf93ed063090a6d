//! Decides which nodes to probe: those on screen, those in doubt, and slowly all the rest.

use std::time::Duration;

use crate::analysis::context::Context;
use crate::model::{Node, Pace, Time, Want, seconds};
use crate::state::Pulse;

/// Up to this many nodes are probed at once whenever there is a reason to.
pub const HANDFUL: usize = 40;
const ON_SCREEN: Duration = seconds(5);
const SWEEP: Duration = seconds(60);
/// About what the sweep's rate limit gives each node.
const SLOW_SWEEP_EACH: Duration = seconds(2);
/// A silent node is probed again after as long as it has been silent, within these bounds.
const SILENT: (Duration, Duration) = (seconds(3), seconds(10));
/// A client's agent that could not be asked is left alone for this long.
const UNASKABLE: Duration = seconds(60);

pub fn wanted(cx: &Context) -> Vec<(Pace, Want)> {
    let site = cx.site;
    let ready: Vec<(&Node, Pulse)> =
        site.workload.nodes.iter().filter(|node| node.is_ready()).map(|node| (&**node, site.pulse(&node.id))).collect();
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
    let few_silent = ready.iter().filter(|(_, pulse)| pulse.silent_since().is_some()).count() <= HANDFUL / 2;
    let few_unprobed = ready.iter().filter(|(_, pulse)| pulse.probe.is_none()).count() <= HANDFUL;

    let mut due: Vec<(Pace, Option<Time>, &Node)> = Vec::new();
    let mut wants = Vec::new();
    for (node, pulse) in ready {
        let probed = pulse.probe.map(|(at, _)| at);
        let older_than = |span| probed.is_none_or(|at| cx.now.since(at) >= span);
        let on_screen = site.focus.contains(&node.id);
        let in_doubt = pulse.silent_since().filter(|_| few_silent || election.is_some());
        let is_urgent = probed < election.max(outage)
            || (probed.is_none() && few_unprobed)
            || (on_screen && older_than(ON_SCREEN))
            || in_doubt.is_some_and(|since| older_than(cx.now.since(since).clamp(SILENT.0, SILENT.1)));
        if is_urgent || older_than(SWEEP) {
            due.push((if is_urgent { Pace::Probe } else { Pace::Sweep }, probed, node));
        }
        if on_screen || pulse.is_overdue() || (few_silent && in_doubt.is_some()) {
            wants.extend(heartbeat(cx, node));
        }
    }
    due.sort_by_key(|(pace, probed, node)| (*pace, *probed, &node.id));
    wants.extend(due.into_iter().take(HANDFUL * 2).map(|(pace, _, node)| (pace, Want::Probe(node.id.clone()))));
    wants
}

fn heartbeat(cx: &Context, node: &Node) -> Option<(Pace, Want)> {
    let want = Want::Heartbeat(node.id.clone(), node.detail.as_ref()?.http_address.clone().non_empty()?);
    let pause = |failed: bool| if failed { UNASKABLE } else { ON_SCREEN };
    let is_due = cx.site.reads.get(&want).is_none_or(|read| cx.now.since(read.at) >= pause(read.failure.is_some()));
    is_due.then_some((Pace::Heartbeat, want))
}

#[cfg(test)]
mod tests {
    use crate::model::{News, Node, Pace, Provider, Want};
    use crate::testing::{Stage, east};

    fn probes(stage: &Stage, pace: Pace) -> Vec<Want> {
        let wants = stage.engine.demand().get(&east()).cloned().unwrap_or_default();
        wants.iter().filter(|(own, _)| *own == pace).map(|(_, want)| want.clone()).collect()
    }

    #[test]
    fn a_large_region_is_swept_slowly_except_on_screen_and_after_an_election() {
        let mut stage = Stage::with_job(Provider::Nomad, 0);
        stage.nodes =
            (0..1000).map(|number| Node { id: number.to_string().into(), ..stage.nodes[0].clone() }).collect();
        stage.ignore = |want| matches!(want, Want::Probe(_));
        assert!(probes(stage.pass(1), Pace::Probe).is_empty() && !probes(&stage, Pace::Sweep).is_empty());
        assert!(stage.gap("node-unreachable").unwrap().contains("1000 nodes"));
        stage.tell(News::Focus(vec![(east(), "777".into())]));
        assert_eq!(probes(stage.pass(1), Pace::Probe), [Want::Probe("777".into())]);
        stage.elect(1);
        assert!(probes(stage.pass(1), Pace::Sweep).is_empty() && probes(&stage, Pace::Probe).len() > 40);
    }
}
