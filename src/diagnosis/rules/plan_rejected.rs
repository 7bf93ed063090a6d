//! `plan-rejected`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::servers::metrics::{Excess, of_servers};

pub static RULE: Rule = Rule {
    id: RuleId::new("plan-rejected"),
    meaning: "The leader keeps rejecting the schedulers' plans for one node.",
    why: "The schedulers see room on the node that the leader does not, as after a port or a core was given out twice. \
          They choose it again and again.",
    advice: "Make the node ineligible, so that the work goes elsewhere. The leader's log has the reason, at level info.",
    quiet: "Single rejections, which are how two schedulers that chose the same node are set right.",
    grace: Duration::ZERO,
    needs: &[Source::Leadership, Source::Nodes],
    check: Check::Site(check),
    breaks: &[Edge::ScheduledBy],
    ..Rule::DEFAULTS
};

/// In one interval. A scheduler tries a service's plan five times.
const MANY: u64 = 5;

fn check(cx: &Context, verdict: &mut Verdict) {
    let Some((leader, intervals)) = of_servers(cx, verdict).into_iter().find(|(server, _)| server.leader) else {
        return;
    };
    let rejected = intervals.last().into_iter().flat_map(|latest| &latest.rejected_plans);
    for node in rejected.filter_map(|(id, _)| cx.site.workload.nodes.get(id)) {
        let count =
            |own: &ServerMetrics| Some(own.rejected_plans.iter().find(|(id, _)| *id == node.id).map_or(0, |own| own.1));
        let Some(excess) = Excess::of(intervals, MANY, count) else { continue };
        let signal = Signal {
            subject: ObjectRef::node(node),
            severity: Severity::Warning,
            summary: format!("the leader keeps rejecting plans for {}", node.name),
            evidence: vec![format!("by the metrics of {}, it rejected {} in ten seconds", leader.name, excess.figure)],
            impact: "Evaluations that choose this node fail.".into(),
            next: format!("Make {} ineligible.", node.name),
            command: cx.command("node eligibility -disable", Some(&node.id)),
            ..Signal::default()
        };
        excess.flag(cx, verdict, &leader.address, signal);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{TestCluster, metrics_of};

    #[test]
    fn many_rejections_for_one_node_fire_and_single_ones_do_not() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.agents_say = |query, now| {
            let rejected_plans = vec![("00000001-node".into(), 1), ("00000002-node".into(), 10)];
            metrics_of("10.0.0.0:4647", query, now, ServerMetrics { rejected_plans, ..ServerMetrics::default() })
        };
        assert_eq!(cluster.pass(20).only(RULE.id).signal.summary, "the leader keeps rejecting plans for node-2");
    }
}
