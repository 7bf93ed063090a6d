//! `state-diverged`

use crate::client::resources::own_state::OwnState;
use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("state-diverged"),
    meaning: "Servers of one site hold data that cannot come from one Raft history.",
    why: "Two clusters of one name were joined, as by one agent that knows a server of each, or a server brought another \
          cluster's data directory. Raft compares only indexes and terms, so each side keeps its own data.",
    advice: "Save a stale snapshot from a server of each side. Part them with a firewall or different gossip keys, give \
             each a `peers.json` of its own servers, and restore.",
    quiet: "Servers that lag, and twice as many servers as expected during an upgrade. Only Nomad's signing keys and \
            the list of Consul's servers are compared.",
    grace: seconds(5),
    providers: BOTH,
    needs: &[Source::Leadership],
    check: Check::Site(check),
    breaks: &[Edge::PeersWith],
    ..Rule::DEFAULTS
};

const AT_REST: Duration = seconds(300);
const IN_DOUBT: Duration = seconds(20);

fn check(cx: &Context, verdict: &mut Verdict) {
    let servers = askable(cx, verdict);
    if servers.len() < 2 {
        return;
    }
    let sample = |server: &Server| Some(OwnState::latest(cx.site, server.address.clone())?.1);
    let samples: Vec<(&Text, &StateSample)> =
        servers.iter().filter_map(|server| Some((&server.name, sample(server)?))).collect();
    let mut pairs = samples.iter().flat_map(|first| samples.iter().map(move |second| (first, second)));
    let found = pairs.find_map(|(first, second)| Some((first, second, first.1.divergence(second.1)?)));
    let queries = || servers.iter().map(|server| Query::OwnState(server.address.clone()));
    let pause = if found.is_some() { IN_DOUBT } else { AT_REST };
    for query in queries() {
        if let Some(failure) = verdict.keep_reading(cx, Priority::Servers, query, (pause, pause)) {
            verdict.caveat(format!("a server's own data: {failure}"));
        }
    }
    let Some(((first, own), (second, _), divergence)) = found else { return };
    let side = |is_other: bool| {
        listed(
            samples.iter().filter(|(_, sample)| own.divergence(sample).is_some() == is_other).map(|(name, _)| name),
            5,
        )
    };
    let mut evidence = vec![match divergence {
        Divergence::Keys => format!("{first} and {second} have no signing key in common"),
        Divergence::ServersAt(index) => format!("at index {index}, {first} and {second} list different servers"),
        Divergence::Order(early, late) => {
            format!("for {first}, {early} joined before {late}; for {second}, it joined after")
        }
    }];
    let voters = servers.iter().filter(|server| server.is_voter()).count();
    let smaller = cx.site.raft.expected_sizes().pop_last().filter(|size| *size < voters);
    evidence.extend(smaller.map(|size| format!("there are {voters} voters, and each expects {size}")));
    verdict.flag(Signal {
        severity: Severity::Critical,
        summary: format!(
            "two clusters have merged in {}: {} hold different data than {}",
            cx.site.id,
            side(false),
            side(true)
        ),
        evidence,
        impact: "What a read returns depends on the server that answers, and on which side leads.".into(),
        next: "Save a stale snapshot from a server of each side, before you stop any. Then part the two.".into(),
        command: list_peers(cx),
        second_reads: queries()
            .filter(|query| cx.site.read_since(query, Time::default()))
            .map(|query| (cx.site.id.clone(), query))
            .collect(),
        related: servers.iter().map(|server| ObjectRef::Server(server.address.clone())).collect(),
        ..Signal::default()
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::resources::Reply;
    use crate::testing::TestCluster;

    fn sample(index: u64, servers: &[(&str, u64)]) -> StateSample {
        StateSample {
            index,
            servers: servers.iter().map(|(name, at)| (Text::new(name), *at)).collect(),
            ..StateSample::default()
        }
    }

    #[test]
    fn lag_and_a_restored_snapshot_are_no_divergence() {
        let own = sample(9, &[("a", 5), ("b", 9)]);
        for same in [sample(5, &[("a", 5)]), sample(20, &[("a", 20), ("b", 20)]), sample(9, &[])] {
            assert_eq!(own.divergence(&same), None);
        }
        assert_eq!(own.divergence(&sample(9, &[("a", 5), ("c", 9)])), Some(Divergence::ServersAt(9)));
        assert!(matches!(own.divergence(&sample(12, &[("a", 12), ("b", 5)])), Some(Divergence::Order(..))));
    }

    #[test]
    fn the_two_sides_are_named() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.agents_say = |query, _| {
            let Query::OwnState(server) = query else { return None };
            let keys = [Text::new(if *server == "10.0.0.1:4647" { "other" } else { "own" })].into();
            Some(Reply::OwnState(server.clone(), Ok(StateSample { keys, ..StateSample::default() })))
        };
        let finding = cluster.pass(10).only(RULE.id);
        assert!(
            finding.is_confirmed()
                && finding.signal.summary.ends_with("east-0, east-2 hold different data than east-1")
        );
    }
}
