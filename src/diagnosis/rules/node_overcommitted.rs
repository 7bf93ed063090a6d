//! `node-overcommitted`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("node-overcommitted"),
    meaning: "A node's allocations reserve more CPU or memory than the node has.",
    why: "The scheduler never books more than a node has, so the node has shrunk: its client came back with a lower \
          CPU speed, less memory or a larger reserve. Nomad leaves its allocations there, and places nothing more on it.",
    advice: "Set cpu_total_compute or memory_total_mb if the client measures wrongly. Otherwise move some of its work.",
    quiet: "Allocations that are stopping. An excess of less than a tenth is only info while nothing waits for room.",
    grace: seconds(30),
    needs: &[Source::Nodes, Source::Allocations, Source::Evaluations],
    check: Check::Site(check),
    cost: Cost::EveryNode,
    breaks: &[Edge::FitsOn],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    for node in workload.nodes.iter().filter(|node| node.is_ready()) {
        let excesses = overcommitted(cx, node);
        if excesses.is_empty() {
            continue;
        }
        let blocked = workload.evaluations.iter().filter(|each| each.is_blocked()).map(|each| &each.job);
        let waiting: BTreeSet<&Key> =
            blocked.filter(|job| workload.current_spec(job).is_some_and(|spec| spec.reaches(node))).collect();
        let is_large = excesses.iter().any(|(_, reserved, total)| reserved - total > total / 10);
        let sizes = excesses.iter().map(|(dimension, reserved, total)| {
            format!("{reserved} {} of {} are reserved, and it has {total}", dimension.unit(), dimension.word())
        });
        let mut evidence = vec!["the scheduler books no more than a node has, so the node has shrunk since".to_owned()];
        evidence.extend(recent_changes(cx, node, None, cx.now - AN_HOUR));
        verdict.flag(Signal {
            subject: ObjectRef::node(node),
            severity: if is_large || !waiting.is_empty() { Severity::Warning } else { Severity::Info },
            summary: format!("{} is overcommitted: {}", node.name, listed(sizes, 2)),
            evidence,
            impact: if waiting.is_empty() {
                "It takes no new allocations.".into()
            } else {
                format!("It takes no new allocations, while there is no room for {}.", listed(waiting, 4))
            },
            next: format!("Compare what {} measures with what it has, and correct its client's settings.", node.name),
            command: cx.command("node status -verbose", Some(&node.id)),
            ..Signal::default()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{Capacity, Provider, Shortfall};
    use crate::testing::TestCluster;

    /// Two nodes with 4000 MHz, each with an allocation of 3000.
    fn busy() -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        let size = |cpu| Capacity { cpu, memory: 100, disk: 0 };
        cluster.nodes.truncate(2);
        cluster.nodes.iter_mut().for_each(|node| node.capacity = Some(size(4000)));
        cluster.allocations.iter_mut().for_each(|each| each.reserved = Some(size(3000)));
        cluster.respecify(|group| group.resources = size(3000)).pass(2);
        cluster
    }

    #[test]
    fn a_node_that_shrank_is_why_nothing_fits_and_the_change_is_on_the_timeline() {
        let mut cluster = busy();
        cluster.nodes[0].capacity = Some(Capacity { cpu: 1000, memory: 100, disk: 0 });
        let reasons = vec!["not enough cpu on 2 nodes".into()];
        cluster.respecify(|group| group.count = 3).evaluate("blocked").shortfalls =
            vec![Shortfall { group: "app".into(), count: 1, reasons, for_lack_of_room: true }];
        let finding = cluster.pass(70).only(RULE.id);
        assert_eq!(finding.signal.summary, "node-0 is overcommitted: 3000 MHz of cpu are reserved, and it has 1000");
        assert_eq!(cluster.chain("shop"), ["shop", "node-0"]);
        assert!(
            cluster.observation().timeline.newest_first().any(|(entry, _)| entry.text == "node-0: cpu 4000 → 1000 MHz")
        );
    }

    #[test]
    fn a_small_excess_is_info_and_a_stopping_allocation_does_not_count() {
        let mut cluster = busy();
        assert!(cluster.open(RULE.id).is_empty());
        cluster.nodes[0].capacity = Some(Capacity { cpu: 2900, memory: 100, disk: 0 });
        assert_eq!(cluster.pass(40).only(RULE.id).signal.severity, Severity::Info);
        cluster.allocations[0].desired = "stop".into();
        assert!(cluster.pass(2).open(RULE.id).is_empty());
    }
}
