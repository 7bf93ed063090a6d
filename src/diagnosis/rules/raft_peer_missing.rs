//! `raft-peer-missing`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("raft-peer-missing"),
    meaning: "A server is alive in gossip, but is no Raft peer, or is an unhealthy one with no vote.",
    why: "The leader adds each server that joins, and gives it a vote once it has caught up. One that the leader cannot \
          reach on the Raft port, or that has another's id, stays outside. The quorum is then smaller than it looks.",
    advice: "Read the leader's log and the server's, which the finding quotes. Check the Raft port and the server's node id.",
    quiet: "Servers that are joining, for a minute, and healthy servers with no vote, such as read replicas.",
    grace: seconds(60),
    providers: BOTH,
    needs: &[Source::Leadership],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let raft = &cx.site.raft;
    let has_health = cx.site.require_current(&[Source::Autopilot], cx.now).is_ok();
    let servers = raft.servers();
    let voters = counted(servers.iter().filter(|server| server.is_voter()).count(), "voter");
    // Where two leaders rule, each side lacks the other's servers, and that is `split-brain`.
    let is_split =
        raft.server_views.iter().any(|view| view.leadership.leader.is_some() && view.leadership.leader != raft.leader);
    let alive = servers.iter().filter(|server| server.member.as_ref().is_some_and(Member::is_alive));
    for server in alive.filter(|server| !server.is_voter() && raft.leader.is_some() && !is_split) {
        let state = match &server.health {
            Some(health) if has_health && health.healthy => continue,
            Some(_) if has_health => "is unhealthy and has no vote",
            _ if server.peer => continue,
            _ => "is no Raft peer",
        };
        verdict.flag(Signal {
            subject: ObjectRef::Server(server.address.clone()),
            severity: Severity::Warning,
            summary: format!("{} is alive in gossip, but {state}", server.name),
            evidence: vec![format!("{} ({}) is not among the {voters}", server.name, server.address)],
            impact: format!("{} has only {voters}, and tolerates fewer failures than its servers suggest.", cx.site.id),
            next: format!("Check that the leader can reach {}, and that its node id is its own.", server.address),
            command: list_peers(cx),
            ..Signal::default()
        });
    }
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Member, Provider};
    use crate::testing::TestCluster;

    fn with_fourth_server(status: &str) -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        let (name, address) = ("east-3".into(), "10.0.0.3:4647".into());
        cluster.members =
            vec![Member { site: "east".into(), name, address, status: status.into(), ..Member::default() }];
        cluster
    }

    #[test]
    fn a_server_that_stays_outside_raft_fires_and_the_leader_says_why() {
        let mut cluster = with_fourth_server("alive");
        let log = "[ERROR] nomad: failed to reconcile: dial tcp 10.0.0.3:4647: i/o timeout\n[ERROR] nomad: 10.0.0.33: too many open files";
        cluster.agent_logs.insert("east-0", log);
        assert!(cluster.pass(30).confirmed(super::RULE.id).is_empty());
        let summary = cluster.pass(35).only("raft-peer-missing").summary();
        assert!(
            summary.starts_with("east-3 is alive in gossip, but is no Raft peer") && summary.contains("firewall"),
            "{summary}"
        );
    }

    #[test]
    fn one_that_has_failed_and_was_removed_stays_quiet() {
        assert!(with_fourth_server("failed").pass(70).observation().incidents.is_empty());
    }
}
