//! `node-unreachable`

use crate::diagnosis::placement::prediction::{Change, predict};
use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("node-unreachable"),
    meaning: "A node is `ready`, but the servers have no path to it or its heartbeat is overdue.",
    why: "A new leader gives every node time to send a heartbeat, five minutes by default. A node that fell silent \
          around the election looks ready all that time, and then loses its allocations at once.",
    advice: "Before the countdown ends, restore the path from the node to the servers' RPC port, or restart its \
             client. Its tasks keep running through a client restart.",
    quiet: "A region with no leader, a region that this console cannot reach, and clients that are still finding \
            another server after theirs went away: they get one heartbeat's time.",
    grace: seconds(12),
    needs: &[Source::Nodes],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    cost: Cost::EveryNode,
    breaks: &[Edge::RunsOn],
    is_symptom: true,
    ..Rule::DEFAULTS
};

/// Past this many silent nodes the harm is plain without going through their jobs every second.
const MOST_WEIGHED: usize = 100;

/// The same, in a large region, for holding their allocations against every other node.
const MOST_PLACED: usize = 2;

fn check(cx: &Context, verdict: &mut Verdict) {
    let ready = cx.site.workload.nodes.iter().filter(|node| node.is_ready());
    let (mut silent, mut unprobed) = (Vec::new(), 0);
    for node in ready {
        let heartbeats = cx.site.heartbeats(&node.id);
        match (cx.site.why_unread(&Query::Probe(node.id.clone())), heartbeats.silent_since()) {
            (Unreadable::Failed(failure), _) => verdict.unknown_about(&node.id, failure),
            (_, Some(since)) => silent.push((&**node, heartbeats, since)),
            _ => unprobed += usize::from(heartbeats.probe.is_none()),
        }
    }
    if unprobed > 0 {
        verdict.caveat(format!("{} not probed yet", counted(unprobed, "node")));
    }
    // Nodes that fell silent together expire together, so each one's harm is that of all.
    let nodes: Vec<&Node> = silent.iter().map(|(node, ..)| *node).collect();
    let losses = (nodes.len() <= MOST_WEIGHED).then(|| Losses::on(cx.site, &nodes));
    let impact =
        losses.as_ref().map_or("all that they run is rescheduled at once.".into(), |losses| losses.impact("would run"));
    let is_affordable = !nodes.is_empty() && (nodes.len() <= MOST_PLACED || !cx.site.is_large());
    let loss = [Change::Lose(nodes.iter().map(|node| node.id.clone()).collect())];
    let warnings = if is_affordable { predict(cx, &loss).placement.warnings() } else { Vec::new() };
    let impact = [vec![impact], warnings].concat().join(" ");
    let is_critical = losses.is_none_or(|losses| losses.takes_most_of_a_job());
    for (node, heartbeats, since) in &silent {
        let mut signal = unreachable(cx, node, heartbeats, *since);
        signal.impact = match silent.len() {
            1 => format!("If it expires: {impact}"),
            count => format!("If all {count} silent nodes expire: {impact}"),
        };
        if is_critical {
            signal.severity = Severity::Critical;
        }
        verdict.flag(signal);
    }
}

fn unreachable(cx: &Context, node: &Node, heartbeats: &Heartbeats, since: Time) -> Signal {
    let raft = &cx.site.raft;
    let mut evidence = Vec::new();
    evidence.extend(heartbeats.probe.filter(|(_, reach)| *reach != Reach::Open).map(|(at, reach)| {
        format!(
            "{} ({}) is ready, but a probe through the servers found {reach} at {}Z",
            node.name,
            node.address,
            at.clock()
        )
    }));
    evidence.extend(heartbeats.heartbeat.map(|(_, beat)| {
        format!("its own agent says: last heartbeat {} ago, TTL {}", brief(beat.age), brief(beat.ttl))
    }));
    // A heartbeat after the election replaces the long timer with an ordinary one.
    let heard = heartbeats.last_beat().or(heartbeats.last_reached.map(|at| at - longest_ttl(cx)));
    let failover = raft.failover(cx.now).filter(|failover| heard < Some(failover.began));
    let fate = match failover {
        Some(failover) => {
            let (began, ttl) = (failover.began, failover.ends.since(failover.began));
            evidence.push(format!("the leader took over at {}Z, and gave every node {}", began.clock(), brief(ttl)));
            let at_most = if heartbeats.last_reached > Some(began) { "at most " } else { "about " };
            format!("marked down in {at_most}{}", brief(failover.ends.since(cx.now)))
        }
        None => "it still counts as ready".into(),
    };
    let signal = Signal {
        subject: ObjectRef::node(node),
        severity: Severity::Warning,
        summary: format!("{} is silent; {fate}", node.name),
        evidence,
        next: format!("Check the client on {}, and its path to the servers' RPC port.", node.name),
        command: cx.command("node status -stats", Some(&node.id)),
        ..Signal::default()
    };
    // A client whose server went away connects to another with its next heartbeat.
    let reconnected_by = raft.last_disturbance().map(|at| at + longest_ttl(cx));
    let extra_grace = reconnected_by.map_or(Duration::ZERO, |by| by.since(since + RULE.grace));
    let second_reads = vec![(cx.site.id.clone(), Query::Probe(node.id.clone()))];
    let links = failover.and_then(|_| link_to_election(cx, node, cx.now)).into_iter().collect();
    Signal { extra_grace, second_reads, links, ..signal }
}

#[cfg(test)]
mod tests {
    use crate::client::input::Event;
    use crate::cluster::{Heartbeat, Provider, Query, Severity, seconds};
    use crate::testing::{TestCluster, east};

    const RULE: &str = "node-unreachable";

    #[test]
    fn after_an_election_it_counts_down_and_names_the_jobs_at_risk() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
        cluster.pass(100).elect(1);
        cluster.silent = vec![0, 1];
        assert_eq!(cluster.pass(2).open(RULE).len(), 2);
        let found = cluster.pass(59).confirmed(RULE).remove(0);
        assert!(found.signal.summary.ends_with("is silent; marked down in about 4m"), "{found:?}");
        assert_eq!(
            found.signal.impact,
            "If all 2 silent nodes expire: shop would run 1 of 3. It is unknown whether Nomad can place 2 of \
             shop.app: its ports and the nodes' sizes are not known."
        );
        assert_eq!(found.signal.severity, Severity::Critical);
        assert_eq!(
            found.caused_by().map(|cause| (cause.clone(), found.is_likely_an_effect())),
            Some((cluster.only("leader-changed").id, true))
        );
        assert!(cluster.why("node-0").chain.advice.unwrap().next.starts_with("Check the client on node-0"));
        cluster.silent.clear();
        assert!(cluster.pass(12).open(RULE).is_empty());
    }

    #[test]
    fn with_no_known_election_there_is_no_countdown_and_registrations_are_still_judged() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
        cluster.silent = vec![0];
        cluster.registrations.remove(0);
        assert!(cluster.pass(16).only(RULE).signal.summary.ends_with("still counts as ready"));
        cluster.only("service-missing");
    }

    #[test]
    fn a_heartbeat_counts_only_past_its_ttl() {
        for (age, findings) in [(19, 0), (25, 1)] {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
            cluster.heartbeat = Some(Heartbeat { age: seconds(age), ttl: seconds(19) });
            cluster.pass(1).tell(Event::Focus(vec![(east(), "00000000-node".into())]));
            assert_eq!(cluster.pass(20).confirmed(RULE).len(), findings);
        }
    }

    #[test]
    fn a_client_that_finds_another_server_stays_quiet() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.pass(5).elect(1);
        cluster.silent = vec![0];
        cluster.pass(18).silent.clear();
        assert!(cluster.pass(30).alarms().is_empty());
    }

    #[test]
    fn no_leader_and_a_refused_probe_prove_nothing() {
        let traps: [fn(&mut TestCluster); 2] = [
            |cluster| cluster.leadership.leader = None,
            |cluster| cluster.refuse = |query| matches!(query, Query::Probe(_)),
        ];
        for trap in traps {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
            cluster.silent = vec![0];
            trap(&mut cluster);
            assert!(cluster.pass(60).open(RULE).is_empty() && cluster.unchecked(RULE).is_some());
        }
    }

    #[test]
    fn many_silent_nodes_are_one_incident() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 5);
        cluster.nodes[4].datacenter = "dc2".into();
        cluster.silent = vec![0, 1, 2, 3];
        let incidents = cluster.pass(60).observation().incidents;
        let summaries: Vec<_> = incidents.iter().map(|incident| incident.title()).collect();
        assert_eq!(
            summaries,
            ["4 nodes are silent, all of datacenter dc1: node-0, node-1, node-2 and 1 more; it also hurts shop"]
        );
        assert_eq!(cluster.confirmed(RULE).len(), 4);
        let [answer] = &crate::diagnosis::why::Answer::of_incidents(&cluster.observation())[..] else {
            panic!("not one answer")
        };
        assert!(
            answer.chain.steps.last().unwrap().1.evidence[0].starts_with("4 nodes are silent")
                && !answer.chain.has_cause
        );
    }
}
