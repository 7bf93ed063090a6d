//! `raft-peer-dead`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("raft-peer-dead"),
    meaning: "A voter is unhealthy. It is critical when no more may fail.",
    why: "The server stopped, lost touch with the leader, or has fallen too far behind on the log. It still counts \
          toward the quorum.",
    advice: "Bring it back with its data. If it is gone for good, add a replacement and remove the peer. Stop no \
             other server meanwhile.",
    quiet: "A single healthy server, which never tolerates a failure; servers that are still joining; and the moments \
            after an election. Without operator:read, only a server that gossip calls failed, or that hears no \
            leader, is seen.",
    grace: seconds(12),
    providers: BOTH,
    needs: &[Source::Leadership],
    check: Check::Site(check),
    judges_logs: true,
    investigates: Investigates::Agents,
    breaks: &[Edge::RunsOn],
    ..Rule::DEFAULTS
};

fn in_logs(cx: &Context, server: &Text, (since, other): &(Time, Text)) -> Signal {
    Signal {
        subject: ObjectRef::Server(server.clone()),
        severity: Severity::Warning,
        summary: format!("{server} was cut off from the leader for {}", brief(cx.now.since(*since))),
        evidence: vec![format!("it found no leader up to {}Z, while {other} had one", cx.now.clock())],
        since: Some(*since),
        ..Signal::default()
    }
}

fn check(cx: &Context, verdict: &mut Verdict) {
    if let Some(logs) = &cx.site.logs {
        return verdict.signals.extend(logs.cut_off.iter().map(|(server, facts)| in_logs(cx, server, facts)));
    }
    let raft = &cx.site.raft;
    let voters: Vec<Server> = raft.servers().into_iter().filter(Server::is_voter).collect();
    let reported =
        if raft.health.is_empty() { Err("autopilot has not reported on the servers yet".into()) } else { Ok(()) };
    let autopilot = cx.site.require_current(&[Source::Autopilot], cx.now).map_err(|why| why.to_string()).and(reported);
    let is_dead = |server: &&Server| match (&autopilot, &server.health) {
        // Autopilot may go on calling a server healthy whose answers have stopped coming.
        _ if is_cut_off(cx, server) => true,
        (Ok(()), Some(health)) => !health.healthy && !server.leader,
        _ => server.member.as_ref().is_some_and(|member| member.status == MemberStatus::Failed),
    };
    if let Err(why) = &autopilot {
        verdict.unknown(why);
    }
    let dead: Vec<&Server> = voters.iter().filter(is_dead).filter(|_| raft.leader.is_some()).collect();
    let healthy = voters.len() - dead.len();
    let spare = healthy.saturating_sub(voters.len() / 2 + 1);
    for server in dead {
        let mut evidence = vec![format!("{} ({}) is a voter, and is not healthy", server.name, server.address)];
        evidence.extend(server.member.as_ref().map(|member| format!("gossip calls it {}", member.status)));
        let lag = server
            .health
            .as_ref()
            .filter(|health| autopilot.is_ok() && health.last_index > 0)
            .map(|health| raft.lag(health));
        evidence.extend(lag.filter(|lag| *lag > 0).map(|lag| format!("its log is {lag} entries behind")));
        evidence.extend(own_state(server));
        let elsewhere = server.member.iter().filter(|member| member.is_alive() && member.address != server.address);
        evidence.extend(elsewhere.map(|member| format!("gossip has its id at {}", member.address)));
        let (state, next) = state_and_cure(cx, server, lag.unwrap_or(0));
        let margin = if spare == 0 { "no more may fail".into() } else { format!("{spare} more may fail") };
        verdict.flag(Signal {
            subject: ObjectRef::Server(server.address.clone()),
            severity: if spare == 0 { Severity::Critical } else { Severity::Warning },
            summary: format!("{} {state}; {healthy} of {} left, {margin}", server.name, counted(voters.len(), "voter")),
            evidence,
            impact: if spare == 0 {
                "One more failure loses the quorum."
            } else {
                "The quorum holds, but tolerates fewer failures."
            }
            .into(),
            next: format!("{next}, and stop no other server meanwhile."),
            command: list_peers(cx),
            links: vec![cx.link(Edge::Commits, ObjectRef::Server(server.address.clone()))],
            ..Signal::default()
        });
    }
}

/// Autopilot's default for `max_trailing_logs`.
const MOST_TRAILING: u64 = 250;

fn state_and_cure(cx: &Context, server: &Server, lag: u64) -> (String, String) {
    let (name, port) = (&server.name, server.address.rsplit(':').next().unwrap_or_default());
    let gossips = server.member.as_ref().map(Member::is_alive);
    match () {
        () if is_cut_off(cx, server) => (
            "runs, but is cut off from the leader".into(),
            format!("Check that the leader can reach {name} on its Raft port {port}"),
        ),
        () if server.view.is_some() && lag > MOST_TRAILING => (
            "runs, but has fallen behind the leader".into(),
            format!("Check the disk of {name} and its link to the leader"),
        ),
        () if server.view.is_some() && gossips == Some(false) => (
            "follows the leader, but gossip calls it failed".into(),
            format!("Check that the gossip port of {name} is open for TCP and UDP"),
        ),
        () => ("is unhealthy".into(), format!("Bring {name} back")),
    }
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Leadership, Provider, ServerHealth, Severity};
    use crate::engine::EngineEvent;
    use crate::testing::TestCluster;

    #[test]
    fn severity_follows_how_many_more_may_fail() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.health[2].healthy = false;
        let found = cluster.pass(14).only("raft-peer-dead").signal;
        assert_eq!(
            (&*found.summary, found.severity),
            ("east-2 is unhealthy; 2 of 3 voters left, no more may fail", Severity::Critical)
        );
        for address in ["10.0.0.3:4647", "10.0.0.4:4647"] {
            cluster.health.push(ServerHealth { address: address.into(), ..cluster.health[1].clone() });
            cluster.leadership.peers.push(address.into());
        }
        assert_eq!(cluster.pass(1).only("raft-peer-dead").signal.severity, Severity::Warning);
    }

    #[test]
    fn a_lone_server_a_joining_one_and_an_empty_report_stay_quiet() {
        let traps: [fn(&mut TestCluster); 3] = [
            |cluster| drop((cluster.health.split_off(1), cluster.leadership.peers.split_off(1))),
            |cluster| (cluster.health[2].healthy, cluster.health[2].voter) = (false, false),
            |cluster| cluster.health.clear(),
        ];
        for trap in traps {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
            trap(&mut cluster);
            assert!(cluster.pass(30).observation().incidents.is_empty());
        }
    }

    #[test]
    fn a_follower_that_hears_no_leader_is_cut_off_and_no_split_brain() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.dissent = Some(Leadership { leader: None, ..cluster.leadership.clone() });
        assert_eq!(cluster.pass(30).alarms(), [super::RULE.id]);
        assert!(
            cluster.only("raft-peer-dead").signal.summary.starts_with("east-2 runs, but is cut off from the leader")
        );
    }

    #[test]
    fn a_warning_that_no_rule_knows_is_quoted_once_it_repeats() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.health[2].healthy = false;
        let quoted = |cluster: &mut TestCluster| {
            let evidence = cluster.only("raft-peer-dead").evidence(cluster.now);
            evidence.into_iter().filter(|line| line.contains(" logs")).collect::<Vec<_>>()
        };
        cluster.pass(14).agent_logs.insert("east-2", "[WARN]  raft: odd: n=1");
        assert!(quoted(cluster.pass(1)).is_empty());
        assert_eq!(quoted(cluster.pass(20)), ["east-2 logs, 10 times or more: raft: odd: n=1"]);
    }

    #[test]
    fn a_cause_that_is_logged_after_another_quote_is_announced_too() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.health[2].healthy = false;
        cluster.pass(14).events.clear();
        for log in ["[ERROR] raft: odd", "[ERROR] raft: failed to append to logs: no space left on device"] {
            cluster.agent_logs.insert("east-2", log);
            cluster.pass(400);
        }
        let announced = cluster.events.iter().filter_map(|event| match event {
            EngineEvent::Finding(_, finding) => Some(finding.evidence(cluster.now).concat().contains("no space")),
            _ => None,
        });
        assert_eq!(announced.collect::<Vec<_>>(), [false, true]);
    }

    #[test]
    fn servers_that_restart_one_at_a_time_raise_no_alarm() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        for server in [1, 2] {
            cluster.pass(5).health[server].healthy = false;
            cluster.dissent = (server == 2).then(|| Leadership { leader: None, ..cluster.leadership.clone() });
            assert!(cluster.pass(10).alarms().is_empty());
            (cluster.health[server].healthy, cluster.dissent) = (true, None);
        }
        assert!(cluster.pass(30).observation().incidents.is_empty());
    }
}
