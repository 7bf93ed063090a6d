//! `node-left-ineligible`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("node-left-ineligible"),
    meaning: "A node is ready, ineligible and not draining.",
    why: "A node stays ineligible after a drain, or after someone marks it so, until it is made eligible again. A \
          restart does not change that.",
    advice: "Make it eligible again, or mute the finding if that is intended.",
    quiet: "It may be deliberate, so it is only info unless a service in its datacenter and pool waits for room.",
    grace: seconds(300),
    needs: &[Source::Nodes, Source::Evaluations],
    check: Check::Site(check),
    cost: Cost::EveryNode,
    breaks: &[Edge::FitsOn],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    for node in workload.nodes.iter().filter(|node| !node.eligible && !node.draining && node.is_ready()) {
        let evaluations = workload.evaluations.iter();
        let lacks_room =
            evaluations.filter(|each| each.is_blocked() && each.shortfalls.iter().any(|short| short.for_lack_of_room));
        let could_use_it = |job: &&Key| {
            workload.current_spec(job).is_some_and(|spec| spec.job.kind == JobType::Service && spec.reaches(node))
        };
        let waiting: BTreeSet<&Key> = lacks_room.map(|each| &each.job).filter(could_use_it).collect();
        let cordon =
            node.events().iter().rfind(|event| event.message.contains("ineligible") || event.message.contains("drain"));
        let signal = Signal {
            subject: ObjectRef::node(node),
            severity: if waiting.is_empty() { Severity::Info } else { Severity::Warning },
            summary: format!("{} is ineligible, and takes no work", node.name),
            evidence: vec![cordon.map_or("it is ready, and not draining".into(), |event| {
                format!("{}Z {}", event.at.clock_seen_from(cx.now), event.message)
            })],
            impact: if waiting.is_empty() {
                "Its capacity is unused.".into()
            } else {
                format!("Meanwhile there is no room for {}.", listed(waiting, 4))
            },
            next: "Make it eligible, unless that is intended.".into(),
            command: cx.command("node eligibility -enable", Some(&node.id)),
            ..Signal::default()
        };
        verdict.flag(Signal { since: cordon.map(|event| event.at), ..signal });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{Provider, Shortfall};
    use crate::testing::TestCluster;

    #[test]
    fn a_cordon_is_info_until_something_lacks_room() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.nodes[4].eligible = false;
        assert_eq!(cluster.pass(305).only(RULE.id).signal.severity, Severity::Info);
        cluster.evaluate("blocked").shortfalls = vec![Shortfall { for_lack_of_room: true, ..Shortfall::default() }];
        assert_eq!(cluster.pass(2).only(RULE.id).signal.severity, Severity::Warning);
    }
}
