//! `voters-missing`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("voters-missing"),
    meaning: "A site has fewer voters than its servers' `bootstrap_expect`, and no other server is alive.",
    why: "Autopilot removes a server that has died, and then calls the rest healthy. Two voters tolerate no failure.",
    advice: "Bring the server back, or add another. If the site is meant to be smaller, lower `bootstrap_expect`.",
    quiet: "A server that is replaced within a minute, and a site that has grown past its `bootstrap_expect`.",
    grace: seconds(60),
    providers: BOTH,
    needs: &[Source::Leadership],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let raft = &cx.site.raft;
    let Some(expected) = raft.expected_sizes().pop_first().filter(|_| raft.leader.is_some()) else { return };
    let servers = raft.servers();
    // One that is alive without a vote is `raft-peer-missing`.
    let present = servers.iter().filter(|server| server.peer || server.member.as_ref().is_some_and(Member::is_alive));
    if present.count() >= expected {
        return;
    }
    let voters: Vec<&Text> = servers.iter().filter(|server| server.is_voter()).map(|server| &server.name).collect();
    let gone: Vec<&Member> =
        raft.members.iter().filter(|member| !member.is_alive() && !raft.peers.contains(&member.address)).collect();
    let shortfall = format!("{} has {}, and its servers expect {expected}", cx.site.id, counted(voters.len(), "voter"));
    let (subject, summary) = match gone[..] {
        [only] => (ObjectRef::Server(only.address.clone()), format!("{} is gone: {shortfall}", only.name)),
        _ => (ObjectRef::Site, shortfall),
    };
    let mut evidence = vec![format!("the voters are {}", listed(&voters, 7))];
    evidence.extend(gone.iter().take(5).map(|member| format!("gossip calls {} {}", member.name, member.status)));
    verdict.flag(Signal {
        severity: Severity::Warning,
        subject,
        summary,
        evidence,
        impact: format!("It tolerates the failure of {}.", counted(voters.len().saturating_sub(1) / 2, "server")),
        next: "Bring the missing server back, or add another.".into(),
        command: list_peers(cx),
        ..Signal::default()
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestCluster;

    #[test]
    fn fewer_voters_than_expected_fire_and_more_do_not() {
        for (expects, alarms) in [(5, 1), (3, 0), (1, 0), (0, 0)] {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
            // Consul's WAN pool has other addresses than Raft in just this way.
            let (id, address) = ("server-1".into(), "192.0.2.1:4647".into());
            cluster.members =
                vec![Member { site: "east".into(), id, address, status: "alive".into(), expects, ..Member::default() }];
            assert_eq!(cluster.pass(70).alarms(), vec![RULE.id; alarms]);
        }
    }
}
