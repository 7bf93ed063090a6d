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

fn check(cx: &Context, verdict: &mut Verdict) {
    let raft = &cx.site.raft;
    let shown_for = SHOWN_FOR.max(raft.failover_ttl().saturating_mul(2));
    let Some(election) = raft.elections.last().filter(|election| cx.now.since(election.at) < shown_for) else { return };
    let terms = election.terms.map(|(old, new)| format!(", term {old} → {new}")).unwrap_or_default();
    let signal = Signal {
        subject: ObjectRef::Server(election.to.clone()),
        severity: Severity::Info,
        summary: format!("{} at {}Z", raft.describe(election), election.at.clock()),
        evidence: vec![format!("{} → {}{terms}", election.from, election.to)],
        impact: "Writes paused for the length of the election.".into(),
        next: format!("If this was not planned, read the log of {}.", raft.server(&election.from).name),
        command: list_peers(cx),
        related: vec![crate::cluster::ObjectRef::Server(election.from.clone())],
        ..Signal::default()
    };
    let links = vec![cx.link(Edge::LedBy, ObjectRef::Site)];
    verdict.flag(Signal { since: Some(election.at), links, ..signal });
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Provider, Update};
    use crate::testing::TestCluster;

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
