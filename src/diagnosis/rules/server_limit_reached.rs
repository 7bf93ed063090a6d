//! `server-limit-reached`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::servers::metrics::{Excess, of_servers};

pub static RULE: Rule = Rule {
    id: RuleId::new("server-limit-reached"),
    meaning: "A server keeps refusing connections or requests, because of one of its limits.",
    why: "One caller, or many behind one proxy, has more connections open than `http_max_conns_per_client` allows, or \
          sends more than a rate limit does.",
    advice: "Find the caller in the server's log. Raise the limit only if the server has room for the load.",
    quiet: "One interval of ten seconds with refusals.",
    grace: Duration::ZERO,
    providers: BOTH,
    needs: &[Source::Leadership],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    for (Server { name, address, .. }, intervals) in of_servers(cx, verdict) {
        let Some(excess) = Excess::of(intervals, 1, |own| Some(own.refused_requests)) else { continue };
        let signal = Signal {
            subject: ObjectRef::Server(address.clone()),
            severity: Severity::Warning,
            summary: format!("{name} refuses requests past a limit"),
            evidence: vec![format!("by its metrics, it refused {} in ten seconds", excess.figure)],
            impact: "Whoever is past the limit gets errors from this server.".into(),
            next: format!("Find who calls {name} so much, or raise the setting in its limits block."),
            command: list_peers(cx),
            ..Signal::default()
        };
        excess.flag(cx, verdict, &address, signal);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{TestCluster, metrics_of};

    #[test]
    fn refusals_in_two_intervals_fire() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.agents_say = |query, now| {
            metrics_of("10.0.0.2:4647", query, now, ServerMetrics { refused_requests: 7, ..ServerMetrics::default() })
        };
        assert!(cluster.pass(5).alarms().is_empty());
        assert_eq!(cluster.pass(15).only(RULE.id).signal.summary, "east-2 refuses requests past a limit");
    }
}
