//! `heartbeat-storm`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("heartbeat-storm"),
    meaning: "Three or more nodes, or two that are a large share of the region, went down together.",
    why: "Machines rarely die together. More often they share a rack, a zone or a route to the servers, or the \
          leader was too slow to answer them. Nomad reschedules all their work at once.",
    advice: "Look for what the nodes share before you touch any one of them. If their tasks still run, they will \
             be stopped when the nodes return.",
    quiet: "Nodes that were drained or made ineligible and then switched off. A storm that lost nothing and is an hour \
            old is only info.",
    grace: Duration::ZERO,
    needs: &[Source::Nodes, Source::Jobs, Source::Allocations],
    check: Check::Site(check),
    judges_logs: true,
    cost: Cost::EveryNode,
    breaks: &[Edge::RunsOn],
    ..Rule::DEFAULTS
};

const RECENT: Duration = seconds(3600);

fn check(cx: &Context, verdict: &mut Verdict) {
    let Some(storm) = latest_storm(cx, outages(cx)) else { return };
    let (Some((first, earliest)), Some((last, _))) = (storm.first(), storm.last()) else { return };
    let nodes: Vec<&Node> = storm.iter().map(|(_, node)| *node).collect();
    let losses = Losses::on(cx.site, &nodes);
    let (names, spread) = (listed(nodes.iter().map(|node| &node.name), 12), brief(last.since(*first).max(seconds(1))));
    let mut evidence =
        vec![format!("{names} missed their heartbeats within {spread} of {}Z", first.clock_seen_from(cx.now))];
    evidence.extend(losses.evidence());
    let shared = what_they_share(cx, &nodes);
    let mut signal = Signal {
        severity: match () {
            () if !losses.lost.is_empty() => Severity::Critical,
            () if cx.now.since(*last) < RECENT => Severity::Warning,
            () => Severity::Info,
        },
        summary: format!(
            "{} of {} nodes went down together{}: {}",
            nodes.len(),
            cx.site.workload.nodes.len(),
            shared.as_ref().map(|shared| format!(", {shared}")).unwrap_or_default(),
            losses.tally()
        ),
        evidence,
        impact: losses.impact("runs"),
        next: match shared {
            Some(shared) => format!("They are {shared}: check its power, its network, and its route to the servers."),
            None => "Find what these nodes share: a rack, a zone, or a route to the servers.".into(),
        },
        command: cx.command("node status", None),
        related: losses.related().collect(),
        ..Signal::default()
    };
    limit_to_logs(cx, &nodes, *first, &mut signal);
    let links = link_to_election(cx, earliest, *first).into_iter().chain(links_to_advertisers(cx)).collect();
    verdict.flag(Signal { since: Some(*first), links, ..signal });
}

#[cfg(test)]
mod tests {
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    #[test]
    fn an_election_a_storm_and_its_nodes_are_one_incident() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 300);
        cluster.pass(2).elect(1);
        cluster.relists = false;
        cluster.pass(299).relists = true;
        (0..3).for_each(|number| cluster.take_down(number));
        let tree: Vec<_> = cluster.pass(1).ranked().iter().map(|each| (each.depth, each.finding.rule)).collect();
        assert_eq!(
            tree,
            [
                (0, "leader-changed".into()),
                (1, "heartbeat-storm".into()),
                (2, "node-down".into()),
                (2, "node-down".into()),
                (2, "node-down".into()),
                (3, "group-unhealthy".into())
            ]
        );
        let storm = cluster.only("heartbeat-storm");
        assert_eq!(storm.signal.summary, "3 of 5 nodes went down together: 180 allocations lost, 0 replaced");
        assert!(storm.is_likely_an_effect());
    }

    #[test]
    fn the_first_node_of_a_storm_waits_for_its_cause() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
        cluster.pass(2).silent = vec![0, 1, 2];
        for number in 0..3 {
            assert!(cluster.confirmed("node-down").is_empty());
            cluster.pass(1).take_down(number);
            cluster.pass(4);
        }
        assert!(cluster.confirmed("node-down").iter().map(|down| down.cause.is_some()).eq([true; 3]));
    }

    #[test]
    fn drained_nodes_and_separate_deaths_are_no_storm() {
        for (eligible, pause) in [(false, 1), (true, 90)] {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
            for number in 0..3 {
                cluster.nodes[number].eligible = eligible;
                cluster.pass(pause).take_down(number);
            }
            assert!(cluster.pass(2).open("heartbeat-storm").is_empty());
        }
    }

    #[test]
    fn a_lost_datacenter_is_named_and_its_text_is_short() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 5);
        for number in 0..40 {
            cluster.add_job(&format!("job-{number}"), &[number % 3], &[]);
        }
        cluster.nodes.iter_mut().take(3).for_each(|node| node.datacenter = "dc2".into());
        cluster.pass(2);
        (0..3).for_each(|number| cluster.take_down(number));
        let text = crate::report::text::status(&cluster.pass(90).observation());
        assert!(text.contains("3 of 5 nodes went down together, all of datacenter dc2:"), "{text}");
        assert!(text.contains("and 38 more group-unhealthy") && text.lines().count() < 30, "{text}");
    }
}
