//! `node-down`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("node-down"),
    meaning: "A node is down or disconnected.",
    why: "Its heartbeats stopped reaching the leader: the machine or its client died or stalled, or the path to \
          the servers' RPC port broke. Nomad then replaces its allocations where there is room.",
    advice: "Check the machine and its client, and whether the replacements were placed. Purge a node that is gone \
             for good.",
    quiet: "Nodes that lost nothing are only info if they were drained or made ineligible first, or went down more \
            than 15 minutes ago: Nomad lists them for a day. While other nodes are silent too, the finding waits up to \
            one heartbeat's time, so that it can be shown under a `heartbeat-storm`.",
    grace: Duration::ZERO,
    needs: &[Source::Nodes, Source::Jobs, Source::Allocations],
    check: Check::Site(check),
    judges_logs: true,
    investigates: Investigates::Agents,
    cost: Cost::EveryNode,
    breaks: &[Edge::RunsOn, Edge::FitsOn],
    ..Rule::DEFAULTS
};

const RECENT: Duration = seconds(900);

/// How long a finding waits for the probes of the other nodes, which show whether a storm has begun.
const PROBING: Duration = seconds(3);

fn check(cx: &Context, verdict: &mut Verdict) {
    let outages = outages(cx);
    let latest_outage = outages.last().map_or(0, Vec::len);
    let storm = latest_storm(cx, outages).unwrap_or_default();
    // Logs tell no more of a node than its storm does.
    if cx.site.logs.is_some() && !storm.is_empty() {
        return;
    }
    let storm: HashSet<&Text> = storm.iter().map(|(_, node)| &node.id).collect();
    let heartbeats =
        || cx.site.workload.nodes.iter().filter(|node| node.is_ready()).map(|node| cx.site.heartbeats(&node.id));
    for node in cx.site.workload.nodes.iter().filter(|node| node.is_down()) {
        // The node's events say when it went down, and so how much that matters.
        if node.detail.is_none() && cx.site.why_unread(&Query::Node(node.id.clone())) == Unreadable::NotYetRead {
            verdict.unknown_about(&node.id, Unreadable::NotYetRead);
        } else {
            let mut signal = down(cx, node);
            let at = signal.since.unwrap_or_default();
            if storm.contains(&node.id) {
                signal.links.push(cx.link(Edge::RunsOn, ObjectRef::Site).by_timing());
            } else if node.eligible && cx.now.since(at) < longest_ttl(cx) {
                // The first nodes of a storm wait for it, so that they do not page as separate failures.
                let silent = heartbeats().filter(|heartbeats| heartbeats.silent_since().is_some()).count();
                let unprobed =
                    heartbeats().filter(|heartbeats| heartbeats.probe.is_none_or(|(probed, _)| probed < at)).count();
                signal.extra_grace = match () {
                    () if is_storm(cx, latest_outage + silent) => longest_ttl(cx),
                    () if is_storm(cx, latest_outage + silent + unprobed) => PROBING,
                    () => Duration::ZERO,
                };
            }
            // A node that expires before the timer of the failover has had a heartbeat accepted by the new leader.
            let is_early =
                |election: &Election| at.since(election.at).saturating_add(seconds(5)) < cx.site.raft.failover_ttl();
            let has_reached_leader = cx.site.logs.is_none() && cx.site.raft.elections.last().is_some_and(is_early);
            signal.links.extend(
                link_to_election(cx, node, at)
                    .filter(|_| !has_reached_leader)
                    .into_iter()
                    .chain(links_to_advertisers(cx)),
            );
            verdict.flag(signal);
        }
    }
}

fn down(cx: &Context, node: &Node) -> Signal {
    let losses = Losses::on(cx.site, &[node]);
    let since = node.down_since();
    let unexpected = node.eligible && since.is_some_and(|since| cx.now.since(since) < RECENT);
    let when = since.map(|at| format!(" at {}Z", at.clock_seen_from(cx.now))).unwrap_or_default();
    let mut evidence = vec![format!("{} ({}) missed its heartbeat{when}", node.name, node.address)];
    evidence.extend(losses.evidence());
    let mut signal = Signal {
        subject: ObjectRef::node(node),
        severity: match () {
            () if losses.empties_a_job() => Severity::Critical,
            () if unexpected || !losses.lost.is_empty() => Severity::Warning,
            () => Severity::Info,
        },
        summary: format!("{} is {}: {}", node.name, node.status, losses.tally()),
        evidence,
        impact: losses.impact("runs"),
        next: format!("Check {} and its path to the servers' RPC port.", node.name),
        command: cx.command("node status -verbose", Some(&node.id)),
        related: losses.related().collect(),
        ..Signal::default()
    };
    limit_to_logs(cx, &[node], since.unwrap_or(cx.now), &mut signal);
    Signal { since, ..signal }
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Provider, Severity};
    use crate::testing::TestCluster;

    #[test]
    fn it_counts_losses_and_replacements() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
        cluster.pass(1).take_down(0);
        let found = cluster.pass(1).only("node-down").signal;
        assert_eq!(
            (&*found.summary, &*found.impact),
            ("node-0 is down: 1 allocation lost, 0 replaced", "shop runs 2 of 3.")
        );
        assert_eq!(found.severity, Severity::Warning);
        cluster.allocations[0].replacement = Some(cluster.allocations[1].id.clone());
        assert!(cluster.pass(2).only("node-down").signal.summary.ends_with("1 replaced"));
    }

    #[test]
    fn a_jobs_last_instance_is_critical() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.take_down(0);
        assert_eq!(cluster.pass(2).only("node-down").signal.severity, Severity::Critical);
    }

    #[test]
    fn a_node_that_lost_nothing_is_info_if_drained_or_old() {
        for (eligible, after, severity) in
            [(false, 2, Severity::Info), (true, 2, Severity::Warning), (true, 901, Severity::Info)]
        {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
            cluster.nodes[2].eligible = eligible;
            cluster.take_down(2);
            assert_eq!(cluster.pass(after).only("node-down").signal.severity, severity);
        }
    }

    #[test]
    fn an_election_explains_only_an_expiry_on_the_timer_that_it_set() {
        for (after, is_effect) in [(60, false), (300, true)] {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
            cluster.pass(60).elect(1);
            cluster.pass(after).take_down(1);
            assert_eq!(cluster.pass(30).only("node-down").caused_by().is_some(), is_effect, "{after}");
        }
    }
}
