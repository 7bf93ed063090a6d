//! `leader-changed`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("leader-changed"),
    meaning: "The leader or the term changed in the last ten minutes.",
    why: "The leader stopped, lost touch with its peers, stalled on a slow disk or handed over. A new Nomad leader \
          gives every node time to send a heartbeat, five minutes by default, so failures can surface that much later.",
    advice: "Nothing, if it was planned. Otherwise read the old leader's log, and watch the nodes for five minutes.",
    quiet: "Late answers from a leader that was frozen.",
    grace: Duration::ZERO,
    providers: BOTH,
    needs: &[Source::Leadership],
    check: Check::Site(check),
    breaks: &[Edge::LedBy],
    ..Rule::DEFAULTS
};

const SHOWN_FOR: Duration = seconds(600);

/// A cluster's first election has the term 2.
const FIRST_TERM: u64 = 2;
/// Autopilot rounds its times to the second, and a skew of up to two is not corrected.
const CLOCK_ERROR: Duration = seconds(3);

/// Autopilot starts anew with each leader, which shows that there was an election before the console started.
fn read_earlier_elections(cx: &Context, within: Duration, verdict: &mut Verdict) {
    let raft = &cx.site.raft;
    let Some(leader) = raft.health.iter().find(|server| server.leader && server.term > FIRST_TERM) else { return };
    let is_unseen =
        |since: Time| cx.now.since(since) < within && raft.peer_since(&leader.address) > Some(since - CLOCK_ERROR);
    if leader.stable_since.is_some_and(is_unseen) && !cx.cluster.without_quotes {
        let logs = raft.peers.iter().filter_map(|address| cx.site.past_log(&cx.site.server_agent(address)));
        let unread = logs.filter(|query| !cx.site.reads.contains_key(query));
        verdict.queries.extend(unread.map(|query| (Priority::Evidence, query)));
    }
}

fn check(cx: &Context, verdict: &mut Verdict) {
    let raft = &cx.site.raft;
    let shown_for = SHOWN_FOR.max(raft.failover_ttl().saturating_mul(2));
    read_earlier_elections(cx, shown_for, verdict);
    let Some(election) = raft.elections.last().filter(|election| cx.now.since(election.at) < shown_for) else { return };
    let terms = election.terms.map(|(old, new)| format!(", term {old} → {new}")).unwrap_or_default();
    let old = election.from.clone().non_empty();
    let old_name = old.as_ref().map_or("the old leader".into(), |address| raft.server(address).name);
    let signal = Signal {
        subject: ObjectRef::Server(election.to.clone()),
        severity: Severity::Info,
        summary: format!("{} at {}Z", raft.describe(election), election.at.clock()),
        evidence: vec![format!("{} → {}{terms}", old.as_deref().unwrap_or("?"), election.to)],
        impact: "Writes paused for the length of the election.".into(),
        next: format!("If this was not planned, read the log of {old_name}."),
        command: list_peers(cx),
        related: old.map(ObjectRef::Server).into_iter().collect(),
        ..Signal::default()
    };
    let links = vec![cx.link(Edge::LedBy, ObjectRef::Site)];
    verdict.flag(Signal { since: Some(election.at), links, ..signal });
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Provider, Query, Update, seconds};
    use crate::testing::{START, TestCluster};

    #[test]
    fn a_new_address_and_its_term_are_one_election_that_fades() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.pass(2).elect(1);
        let found = cluster.pass(3).only("leader-changed");
        assert_eq!(found.signal.evidence, ["10.0.0.0:4647 → 10.0.0.1:4647, term 2 → 3"]);
        assert_eq!(cluster.region().raft.elections.len(), 1);
        assert!(cluster.pass(600).open("leader-changed").is_empty());
    }

    #[test]
    fn the_log_is_read_for_an_election_whose_time_was_rounded_past_the_consoles_start() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        (cluster.health[0].term, cluster.health[0].stable_since) = (3, Some(START + seconds(2)));
        assert!(cluster.pass(5).answered.iter().any(|query| matches!(query, Query::PastLog(_))));
    }

    #[test]
    fn a_new_term_alone_is_an_election() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.pass(2).elect(0);
        assert!(cluster.pass(2).only("leader-changed").signal.summary.starts_with("leader east-0 re-elected"));
    }

    #[test]
    fn a_thawed_leaders_late_answer_is_ignored() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        let old = cluster.pass(2).health.clone();
        cluster.elect(1);
        cluster.pass(30).send(Update::Autopilot(old));
        assert_eq!(cluster.pass(30).region().raft.elections.len(), 1);
    }
}
