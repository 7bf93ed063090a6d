//! `no-leader`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::servers::quorum::{Obstacle, obstacle};

pub static RULE: Rule = Rule {
    id: RuleId::new("no-leader"),
    meaning: "The servers answer, but have had no leader for longer than an election takes.",
    why: "A leader needs more than half of the voters. Too many are down, or they cannot reach each other.",
    advice: "Bring the stopped servers back with their data; do not wipe or replace them. Save a stale snapshot \
             first. Only if they are gone for good, recover with a peers.json file.",
    quiet: "An election, which takes a second or two. A site that cannot be reached is `region-unreachable`.",
    grace: seconds(10),
    providers: BOTH,
    needs: &[Source::Leadership],
    check: Check::Site(check),
    judges_logs: true,
    investigates: Investigates::Agents,
    breaks: &[Edge::LedBy],
    ..Rule::DEFAULTS
};

fn in_logs(cx: &Context, logs: &LogFacts) -> Option<Signal> {
    let since = cx.site.raft.leaderless_since?;
    let (losers, told) = (listed(logs.failed_elections.keys(), 5), listed(&logs.without_leader, 5));
    let (lasted, failed) = (brief(cx.now.since(since)), counted(logs.failed_elections.values().sum(), "election"));
    let evidence = [
        (!losers.is_empty()).then(|| format!("{failed} failed, up to {}Z", cx.now.clock())),
        (!told.is_empty()).then(|| format!("{told} got \"No cluster leader\", up to {}Z", cx.now.clock())),
    ];
    let signal = Signal {
        severity: Severity::Critical,
        summary: if losers.is_empty() {
            format!("{told} found no leader for {lasted}")
        } else {
            format!("{losers} could elect no leader for {lasted}")
        },
        evidence: evidence.into_iter().flatten().collect(),
        ..Signal::default()
    };
    Some(Signal { since: Some(since), ..signal })
}

fn check(cx: &Context, verdict: &mut Verdict) {
    if let Some(logs) = &cx.site.logs {
        return verdict.signals.extend(in_logs(cx, logs));
    }
    let raft = &cx.site.raft;
    let server_views =
        if cx.site.require_current(&[Source::Servers], cx.now).is_ok() { &raft.server_views[..] } else { &[] };
    // A server that is cut off knows no leader while the others have one, which is `raft-peer-dead`.
    if raft.leader.is_some() || server_views.iter().any(|each| each.leadership.leader.as_ref() == Some(&each.server)) {
        return;
    }
    let servers: Vec<_> = raft.servers().into_iter().filter(|server| server.peer).collect();
    let others = [Query::RaftConfiguration].into_iter().chain(cx.is_consul().then_some(Query::LanMembers));
    for query in others {
        verdict.keep_reading(cx, Priority::Servers, query, (seconds(15), seconds(60)));
    }
    let Obstacle { summary, mut evidence, next, command } = obstacle(cx, !server_views.is_empty());
    evidence.extend(servers.iter().filter(|_| !server_views.is_empty()).filter_map(own_state));
    let (consequence, impact) = if cx.is_consul() {
        ("nothing can register", "Only stale reads work: no registration, health change or key is written.")
    } else {
        ("nothing is scheduled", "Running tasks keep running. Nothing is placed, replaced or deployed.")
    };
    let signal = Signal {
        severity: Severity::Critical,
        summary: format!("{} has no leader; {summary}; {consequence}", cx.site.id),
        evidence,
        impact: impact.into(),
        next,
        command: command.unwrap_or_else(|| list_peers(cx)),
        links: vec![cx.link(Edge::PeersWith, ObjectRef::Site).by_timing()],
        related: servers.into_iter().map(|server| ObjectRef::Server(server.address)).collect(),
        ..Signal::default()
    };
    verdict.flag(signal);
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Member, Provider};
    use crate::testing::TestCluster;

    #[test]
    fn it_fires_and_pauses_the_rules_that_need_current_state() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        cluster.pass(2).leadership.leader = None;
        cluster.registrations.clear();
        cluster.pass(30).only("no-leader");
        assert!(cluster.open("service-missing").is_empty());
        assert!(cluster.unchecked("service-missing").unwrap().contains("without a leader"));
    }

    /// Each member is its number, the last part of its address, its status, and what it expects.
    fn leaderless(members: &[(usize, usize, &str, usize)]) -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        let member = |&(number, host, status, expects): &(usize, usize, &str, usize)| Member {
            site: "east".into(),
            name: format!("east-{number}").into(),
            id: format!("server-{number}").into(),
            address: format!("10.0.0.{host}:4647").into(),
            status: status.into(),
            expects,
            ..Member::default()
        };
        cluster.members = members.iter().map(member).collect();
        cluster.pass(2).leadership.leader = None;
        cluster.mute_servers = (0..3).filter(|number| !members.contains(&(*number, *number, "alive", 3))).collect();
        cluster
    }

    #[test]
    fn servers_at_new_addresses_get_a_peers_json_and_dead_ones_only_as_a_last_resort() {
        let moved = leaderless(&[(0, 0, "alive", 3), (1, 11, "alive", 3), (2, 12, "alive", 3)])
            .pass(15)
            .only("no-leader")
            .signal;
        assert!(moved.summary.contains("east-1, east-2 came back with another address"), "{}", moved.summary);
        assert!(
            moved.command.ends_with("> peers.json") && moved.command.contains("10.0.0.12:4647"),
            "{}",
            moved.command
        );
        assert!(!moved.command.contains("10.0.0.2:"));

        let members = [(0, 0, "alive", 3), (1, 1, "failed", 3), (2, 2, "failed", 3), (3, 3, "alive", 3)];
        let dead = leaderless(&members).pass(15).only("no-leader").signal;
        assert!(dead.next.starts_with("Get 1 more") && dead.command.contains("list-peers"), "{}", dead.next);
        let evidence = dead.evidence.concat();
        assert!(evidence.contains("only a leader gives: east-3"), "{evidence}");
        assert!(evidence.contains(r#"[{"address":"10.0.0.0:4647","id":"server-0","non_voter":false}]"#), "{evidence}");
    }

    #[test]
    fn servers_that_never_bootstrapped_say_what_they_wait_for() {
        for (expects, said) in [([3, 3], "only 2 of the 3 servers"), ([2, 3], "differs"), ([0, 0], "no server has")] {
            let mut cluster = leaderless(&[(0, 0, "alive", expects[0]), (1, 1, "alive", expects[1])]);
            cluster.leadership.peers.clear();
            let summary = cluster.pass(15).only("no-leader").signal.summary;
            assert!(summary.contains(said), "{summary}");
        }
    }

    #[test]
    fn an_election_stays_quiet() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        let leader = cluster.pass(2).leadership.leader.take();
        cluster.pass(4).leadership.leader = leader;
        assert!(cluster.pass(20).alarms().is_empty());
    }

    #[test]
    fn unreachable_is_not_leaderless() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.pass(2).leadership.leader = None;
        cluster.pass(1).cut_off = true;
        assert!(cluster.pass(60).confirmed("no-leader").is_empty());
    }
}
