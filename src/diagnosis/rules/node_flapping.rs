//! `node-flapping`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("node-flapping"),
    meaning: "A node went down three or more times in the last half hour.",
    why: "Its heartbeats arrive only now and then: the machine is starved of CPU or memory, its client keeps \
          restarting, or its link drops. Each time it is back it gets new work, and loses it again.",
    advice: "Mark the node ineligible, so that nothing more is placed on it, and then find what stalls it.",
    quiet: "A disconnected node, which repeats its missed-heartbeat event without ever coming back. Nomad keeps \
            ten events a node, so the count is a lower bound.",
    grace: Duration::ZERO,
    needs: &[Source::Nodes],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    cost: Cost::EveryNode,
    ..Rule::DEFAULTS
};

const WINDOW: Duration = seconds(1800);

fn check(cx: &Context, verdict: &mut Verdict) {
    for node in cx.site.workload.nodes.iter().filter(|node| node.events().len() >= 5) {
        let mut changes: Vec<_> =
            node.events().iter().filter(|event| event.is_missed_heartbeat() || event.is_arrival()).collect();
        changes.dedup_by_key(|event| event.is_missed_heartbeat());
        let outages = changes.iter().filter(|event| event.is_missed_heartbeat()).map(|event| event.at);
        let outages: Vec<Time> = outages.filter(|at| cx.now.since(*at) < WINDOW).collect();
        if outages.len() < 3 {
            continue;
        }
        let signal = Signal {
            subject: ObjectRef::node(node),
            severity: if node.eligible { Severity::Warning } else { Severity::Info },
            summary: format!("{} went down {} times in half an hour", node.name, outages.len()),
            evidence: vec![format!(
                "{} missed its heartbeat at {}",
                node.name,
                listed(outages.iter().map(|at| at.clock()), 10)
            )],
            impact: "Whatever is placed on it is lost again.".into(),
            next: format!("Stop placements on {}, then find what stalls it.", node.name),
            command: cx.command("node eligibility -disable", Some(&node.id)),
            ..Signal::default()
        };
        verdict.flag(Signal { since: outages.first().copied(), ..signal });
    }
}

#[cfg(test)]
mod tests {
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    #[test]
    fn three_outages_fire_and_fade_but_one_repeated_event_does_not() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        for _ in 0..3 {
            cluster.pass(10).node_event(0, "Node heartbeat missed");
            cluster.node_event(1, "Node heartbeat missed");
            cluster.pass(10).node_event(0, "Node reregistered by heartbeat");
        }
        assert_eq!(cluster.pass(1).only("node-flapping").signal.summary, "node-0 went down 3 times in half an hour");
        assert!(cluster.pass(1800).open("node-flapping").is_empty());
    }
}
