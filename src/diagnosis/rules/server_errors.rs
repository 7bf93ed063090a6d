//! `server-errors`

use crate::client::resources::agent_log::AgentLog;
use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::servers::errors::repeating_errors;

pub static RULE: Rule = Rule {
    id: RuleId::new("server-errors"),
    meaning: "The leader keeps logging the same error, or a warning of a known meaning.",
    why: "Something that it tries again and again fails, whether or not anything else shows it yet.",
    advice: "Read the lines that the finding quotes.",
    quiet: "Errors that end within 20 s, failed HTTP requests and health checks, and errors about a server that is \
            down, which has a finding of its own.",
    grace: Duration::ZERO,
    providers: BOTH,
    needs: &[Source::Leadership],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    breaks: &[Edge::ScheduledBy],
    is_symptom: true,
    ..Rule::DEFAULTS
};

const LASTING: Duration = seconds(20);
/// The log is open all the time. These only say how often what it has brought is looked at.
const AT_REST: Duration = seconds(8);
const IN_DOUBT: Duration = seconds(1);
const AFTER_FAILURE: Duration = seconds(60);

fn check(cx: &Context, verdict: &mut Verdict) {
    let (Some(address), Some(leader)) = (&cx.site.raft.leader, cx.site.leader_agent()) else { return };
    if cx.cluster.without_quotes {
        return verdict.unknown("quote_output is off in the config file");
    }
    let (query, errors) = (Query::AgentLog(leader.clone()), repeating_errors(cx));
    let is_new = AgentLog::latest(cx.site, leader).is_none_or(|(_, log)| log.to.since(log.from) < LASTING);
    let pause = if is_new || !errors.is_empty() { IN_DOUBT } else { AT_REST };
    if let Some(failure) = verdict.keep_reading(cx, Priority::Listening, query, (pause, AFTER_FAILURE)) {
        return verdict.unknown(format!("the leader's log: {failure}"));
    }
    let Some(since) = errors.iter().map(|pattern| pattern.first).min() else { return };
    let has_lasted = errors.iter().any(|pattern| pattern.last.since(pattern.first) >= LASTING);
    let name = cx.site.raft.server(address).name;
    let follow = if cx.is_consul() {
        "consul monitor -log-level=warn".into()
    } else {
        cx.command(
            &format!("monitor -log-level=warn -server-id={}", quoted(&format!("{name}.{}", cx.site.id.name))),
            None,
        )
    };
    verdict.flag(Signal {
        subject: ObjectRef::Server(address.clone()),
        severity: Severity::Warning,
        summary: format!("{name}, the leader of {}, keeps logging an error", cx.site.id),
        evidence: vec![format!("it has been heard since {}Z", since.clock_seen_from(cx.now))],
        impact: "What the leader tries there is not getting done.".into(),
        next: format!("Read the log of {name}."),
        command: follow,
        since: Some(since),
        extra_grace: if has_lasted { Duration::ZERO } else { cx.now.since(since) + LASTING },
        ..Signal::default()
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestCluster;

    fn logging(line: &'static str) -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.pass(2).agent_logs.insert("east-0", line);
        cluster
    }

    #[test]
    fn an_error_that_nobody_knows_is_quoted_once_it_has_lasted_and_ends_with_it() {
        let mut cluster = logging("[ERROR] nomad.fsm: the flux is out: n=1");
        assert!(cluster.pass(15).alarms().is_empty());
        let finding = cluster.pass(20).only(RULE.id);
        assert!(
            finding.summary().ends_with("nomad.fsm: the flux is out: n=1") && finding.has_cause(),
            "{}",
            finding.summary()
        );
        cluster.agent_logs.clear();
        assert!(cluster.pass(10).open(RULE.id).is_empty());
    }

    #[test]
    fn a_burst_a_failed_request_and_a_plain_warning_stay_quiet() {
        let mut cluster = logging("[ERROR] nomad.rpc: yamux: keepalive failed");
        cluster.pass(12).agent_logs.clear();
        assert!(cluster.pass(60).alarms().is_empty());
        for line in ["[ERROR] http: request failed: code=500", "[WARN]  nomad: odd"] {
            assert!(logging(line).pass(60).observation().incidents.is_empty(), "{line}");
        }
    }

    #[test]
    fn errors_about_a_dead_server_or_a_dead_node_make_no_second_incident() {
        let mut cluster = logging("[ERROR] nomad.raft: failed to heartbeat to: peer=10.0.0.2:4647");
        cluster.health[2].healthy = false;
        assert_eq!(cluster.pass(60).alarms(), ["raft-peer-dead"]);
        let mut cluster = logging("[ERROR] nomad.rpc: failed: node_id=00000001-node");
        cluster.take_down(1);
        assert_eq!(cluster.pass(60).only(RULE.id).caused_by(), Some(&cluster.only("node-down").id));
    }

    #[test]
    fn with_quotes_off_no_log_is_read_and_it_is_not_checked() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.engine.read_no_quotes();
        assert!(cluster.pass(10).unchecked(RULE.id).unwrap().contains("quote_output"));
        assert!(!cluster.answered.iter().any(|query| matches!(query, Query::AgentLog(_))));
    }
}
