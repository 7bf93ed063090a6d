//! `split-brain`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("split-brain"),
    meaning: "Servers of one region keep disagreeing on the leader or the peers.",
    why: "With two leaders, two groups were bootstrapped or recovered apart, and each accepts writes. With one, a \
          server was removed and does not know it, or is cut off. A voter that is merely cut off is only \
          information here, since `raft-peer-dead` reports it.",
    advice: "Save a snapshot from each side before you change anything. Keep the side that clients use; stop the \
             other's servers, empty their data directories and let them join as new.",
    quiet: "Samples that straddle an election. Each server is asked at its own address, so a load balancer cannot \
            mix their answers; where that is not possible, the rule is listed under NOT CHECKED.",
    grace: seconds(20),
    providers: BOTH,
    needs: &[Source::Servers],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    breaks: &[Edge::PeersWith],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let raft = &cx.site.raft;
    let leaders: BTreeSet<_> = raft.server_views.iter().filter_map(|each| each.leadership.leader.as_ref()).collect();
    let views: BTreeSet<_> =
        raft.server_views.iter().map(|each| (&each.leadership.leader, &each.leadership.peers)).collect();
    if raft.server_views.len() == 1 {
        return verdict.unknown("only one of its servers can be asked directly");
    }
    if leaders.is_empty() || views.len() < 2 {
        return;
    }
    let name = |address| raft.server(address).name;
    let says = |ServerView { server, leadership, .. }: &'_ ServerView| {
        let leader = leadership.leader.as_ref().map_or("nobody".into(), |leader| raft.server(leader).name);
        format!("{} follows {leader}, with the peers {}", raft.server(server).name, listed(&leadership.peers, 7))
    };
    let two_leaders = leaders.len() > 1;
    let servers = raft.servers();
    let cut_off: Vec<_> = servers.iter().filter(|server| server.is_voter() && is_cut_off(cx, server)).collect();
    let led: BTreeSet<_> = views.iter().filter(|(leader, _)| leader.is_some()).collect();
    let leaderless = raft.server_views.iter().filter(|each| each.leadership.leader.is_none()).count();
    // A voter that hears no leader takes no writes, and `raft-peer-dead` is the alarm for it.
    let is_one_side = led.len() == 1 && leaderless == cut_off.len();
    let links = cut_off.iter().map(|server| cx.link(Edge::RunsOn, ObjectRef::Server(server.address.clone())));
    let signal = Signal {
        severity: match () {
            () if two_leaders => Severity::Critical,
            () if is_one_side => Severity::Info,
            () => Severity::Warning,
        },
        summary: if two_leaders {
            format!("{} has {} leaders: {}", cx.site.id, leaders.len(), listed(leaders.into_iter().map(name), 5))
        } else {
            format!("the servers of {} disagree on who leads or who belongs", cx.site.id)
        },
        evidence: raft.server_views.iter().map(says).collect(),
        impact: if two_leaders {
            "Each side takes writes that the other never sees."
        } else {
            "Reads from the server that disagrees are out of date."
        }
        .into(),
        next: if is_one_side {
            "Restore the path to the server that hears no leader."
        } else {
            "Save a snapshot from each side, then rejoin the servers that disagree, with no bootstrap flag."
        }
        .into(),
        command: list_peers(cx),
        related: raft.server_views.iter().map(|each| ObjectRef::Server(each.server.clone())).collect(),
        ..Signal::default()
    };
    let merge = cx.link(Edge::PeersWith, ObjectRef::Site).by_timing();
    verdict.flag(Signal {
        links: links.filter(|_| is_one_side).chain((!two_leaders).then_some(merge)).collect(),
        ..signal
    });
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Leadership, Provider};
    use crate::testing::TestCluster;

    fn on_its_own() -> Leadership {
        Leadership { leader: Some("10.0.0.2:4647".into()), peers: vec!["10.0.0.2:4647".into()] }
    }

    #[test]
    fn two_leaders_fire() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.dissent = Some(on_its_own());
        assert_eq!(cluster.pass(22).only("split-brain").signal.summary, "east has 2 leaders: east-0, east-2");
    }

    #[test]
    fn samples_across_an_election_stay_quiet() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.dissent = Some(on_its_own());
        cluster.pass(6).dissent = None;
        assert!(cluster.pass(30).alarms().is_empty());
    }
}
