//! `leader-flapping`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("leader-flapping"),
    meaning: "The leader changed three or more times in five minutes.",
    why: "A leader that cannot write its log or reach its peers within a second is voted out. Slow disks, a starved \
          CPU and packet loss between servers all do that, again and again.",
    advice: "Check disk latency, CPU and the network on every server. A higher raft_multiplier buys time.",
    quiet: "Terms that climb while there is no quorum, as they do before Nomad 1.9: only elections with a winner \
            count.",
    grace: Duration::ZERO,
    providers: BOTH,
    needs: &[Source::Leadership],
    check: Check::Site(check),
    judges_logs: true,
    investigates: Investigates::Agents,
    breaks: &[Edge::LedBy],
    ..Rule::DEFAULTS
};

const WINDOW: Duration = seconds(300);

fn check(cx: &Context, verdict: &mut Verdict) {
    let raft = &cx.site.raft;
    let recent: Vec<_> = raft.elections.iter().filter(|election| cx.now.since(election.at) < WINDOW).collect();
    if recent.len() < 3 {
        return;
    }
    let signal = Signal {
        severity: Severity::Warning,
        summary: format!("the leader changed {} times in five minutes", recent.len()),
        evidence: recent
            .iter()
            .rev()
            .take(6)
            .map(|each| format!("{}Z {}", each.at.clock(), raft.describe(each)))
            .collect(),
        impact: "Writes stall at each election, and every timer that the leader holds starts over.".into(),
        next: "Check disk latency, CPU and packet loss on the servers.".into(),
        command: list_peers(cx),
        ..Signal::default()
    };
    let links = [links_to_servers(cx), vec![cx.link(Edge::PeersWith, ObjectRef::Site).by_timing()]].concat();
    verdict.flag(Signal { since: recent.first().map(|election| election.at), links, ..signal });
}

#[cfg(test)]
mod tests {
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    #[test]
    fn the_third_election_fires() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        for leader in [1, 2, 0] {
            assert!(cluster.pass(20).open("leader-flapping").is_empty());
            cluster.elect(leader);
        }
        cluster.pass(2).only("leader-flapping");
    }

    #[test]
    fn terms_that_climb_without_a_winner_are_one_election() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        for _ in 0..5 {
            cluster.pass(20).elect(1);
            cluster.leadership.leader = None;
        }
        cluster.elect(1);
        assert!(cluster.pass(2).open("leader-flapping").is_empty());
    }
}
