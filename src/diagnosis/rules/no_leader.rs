//! `no-leader`

use crate::diagnosis::rules::prelude::*;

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
    let quorum = servers.len() / 2 + 1;
    let mut evidence = vec![match servers.len() {
        0 => "the servers have never formed a cluster: there are no Raft peers".to_owned(),
        all => {
            format!("a leader needs {quorum} of these {all}: {}", listed(servers.iter().map(|server| &server.name), 7))
        }
    }];
    let mute = servers.iter().filter(|server| !server_views.is_empty() && server.view.is_none());
    evidence.extend(mute.map(|server| format!("{} ({}) does not answer this console", server.name, server.address)));
    let answering =
        (!server_views.is_empty()).then(|| format!("{} of {} voters answer; ", server_views.len(), servers.len()));
    let failed = servers.iter().filter(|server| server.member.as_ref().is_some_and(|member| !member.is_alive()));
    evidence.extend(failed.map(|server| format!("{} ({}) has dropped out of gossip", server.name, server.address)));
    evidence.extend(servers.iter().filter(|_| !server_views.is_empty()).filter_map(own_state));
    let peers_answering = servers.iter().filter(|server| !server_views.is_empty() && server.view.is_some()).count();
    let next = if peers_answering >= quorum {
        evidence.push(
            "enough voters answer this console, so they cannot reach each other or cannot write their logs".into(),
        );
        "Check the Raft port between the servers, their TLS certificates and their disks.".into()
    } else {
        format!("Get {quorum} servers running with their data, and able to reach each other.")
    };
    let (consequence, impact) = if cx.is_consul() {
        ("nothing can register", "Only stale reads work: no registration, health change or key is written.")
    } else {
        ("nothing is scheduled", "Running tasks keep running. Nothing is placed, replaced or deployed.")
    };
    let signal = Signal {
        severity: Severity::Critical,
        summary: format!("{} has no leader; {}{consequence}", cx.site.id, answering.unwrap_or_default()),
        evidence,
        impact: impact.into(),
        next,
        command: list_peers(cx),
        related: servers.into_iter().map(|server| ObjectRef::Server(server.address)).collect(),
        ..Signal::default()
    };
    verdict.flag(signal);
}

#[cfg(test)]
mod tests {
    use crate::cluster::Provider;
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
