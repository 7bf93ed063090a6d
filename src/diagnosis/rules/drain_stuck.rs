//! `drain-stuck`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("drain-stuck"),
    meaning: "A draining node's service allocations have stopped leaving.",
    why: "A drain moves a few at a time, and waits for each replacement to turn healthy. One that finds no room or \
          keeps failing holds up the rest, until the deadline stops them all at once.",
    advice: "Fix what holds the replacements up, or cancel the drain before its deadline.",
    quiet: "Batch jobs, which may run until the deadline, system jobs, which go last, and a node that waits its turn \
            while the job leaves others.",
    grace: seconds(300),
    needs: &[Source::Nodes, Source::Jobs, Source::Allocations],
    check: Check::Site(check),
    cost: Cost::EveryNode,
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    for node in workload.nodes.iter().filter(|node| node.draining && node.is_ready()) {
        let is_service =
            |each: &&Arc<Allocation>| workload.jobs.get(&each.job).is_some_and(|job| job.kind == JobType::Service);
        let left: Vec<_> = workload.on_node(&node.id).filter(is_service).filter(|each| each.is_wanted()).collect();
        let jobs: BTreeSet<&Key> = left.iter().map(|each| &each.job).collect();
        // A group moves a few at a time across all draining nodes, so this one may only be waiting its turn.
        let is_drained = |each: &&Arc<Allocation>| workload.nodes.get(&each.node).is_some_and(|node| !node.eligible);
        let elsewhere = jobs.iter().flat_map(|job| workload.of_job(job)).filter(is_drained);
        let moved = workload.on_node(&node.id).filter(is_service).chain(elsewhere).filter(|each| !each.is_wanted());
        let since = moved.map(|each| each.modified).chain(node.drain_began).max();
        if left.is_empty() || since.is_some_and(|since| !verdict.has_lasted(since, cx.now)) {
            continue;
        }
        let last = since.map(|at| format!(" since {}Z", at.clock_seen_from(cx.now))).unwrap_or_default();
        let signal = Signal {
            subject: ObjectRef::node(node),
            severity: Severity::Warning,
            summary: format!("the drain of {} has stalled with {} left", node.name, counted(left.len(), "allocation")),
            evidence: vec![format!("nothing has left{last}; still there: {}", listed(&jobs, 8))],
            impact: "At the deadline they are stopped, with or without replacements.".into(),
            next: "Find what holds their replacements up, or cancel the drain.".into(),
            command: cx.command("node status", Some(&node.id)),
            related: jobs.iter().map(|job| ObjectRef::Job((*job).clone())).collect(),
            ..Signal::default()
        };
        let links =
            jobs.iter().flat_map(|job| [Edge::ScheduledBy, Edge::Runs].map(|edge| cx.link(edge, ObjectRef::job(job))));
        verdict.flag(Signal { since, links: links.collect(), ..signal });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::{START, TestCluster};

    #[test]
    fn only_a_service_that_stays_fires() {
        let stuck = ["service", "batch", "system"].map(|kind| {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 5);
            cluster.specs[0].job.kind = kind.into();
            (cluster.nodes[0].draining, cluster.nodes[0].drain_began) = (true, Some(START - seconds(290)));
            (cluster.pass(5).confirmed(RULE.id).len(), cluster.pass(10).confirmed(RULE.id).len())
        });
        assert_eq!(stuck, [(0, 1), (0, 0), (0, 0)]);
    }
}
