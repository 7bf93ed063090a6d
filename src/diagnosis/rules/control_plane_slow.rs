//! `control-plane-slow`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("control-plane-slow"),
    meaning: "The leader keeps taking far longer to answer than it did.",
    why: "It is short of CPU or memory, or is flooded with requests or evaluations. Heartbeats wait in the same queue, \
              so nodes may be marked down next.",
    advice: "Look at the leader's CPU, memory and disk, and at who is calling it. Do not add load.",
    quiet: "Single slow answers, and a slow link from this console, whose round trip is subtracted. Only the read of \
            the servers' health is timed, never a blocking query or a list, and it takes 10 s of watching to judge.",
    grace: seconds(60),
    providers: BOTH,
    needs: &[Source::Leadership],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    ..Rule::DEFAULTS
};

const FACTOR: u32 = 5;
/// Below the first nobody is hurt. The second catches a leader that was already slow when we came.
const THRESHOLD: (Duration, Duration) = (Duration::from_millis(500), seconds(2));

fn check(cx: &Context, verdict: &mut Verdict) {
    match cx.site.require_current(&[Source::Autopilot], cx.now) {
        Err(Unreadable::Failed(failure)) if failure.kind == FailureKind::Interrupted => {}
        Err(why) => return verdict.unknown(why),
        Ok(()) => {}
    }
    let Some((median, baseline)) = cx.site.latency.median().zip(cx.site.latency.baseline) else { return };
    if median > baseline.saturating_mul(FACTOR).clamp(THRESHOLD.0, THRESHOLD.1) {
        verdict.flag(Signal {
            severity: Severity::Warning,
            summary: format!("the leader of {} takes {:.1} s to answer", cx.site.id, median.as_secs_f64()),
            evidence: vec![format!(
                "the median of the last reads is {} ms, not counting this console's own round trip; at best it was {} ms",
                median.as_millis(),
                baseline.as_millis()
            )],
            impact: "Scheduling and heartbeats wait too.".into(),
            next: "Check the leader's CPU, memory and disk.".into(),
            command: crate::diagnosis::servers::list_peers(cx),
            links: links_to_servers(cx),
            related: cx.site.raft.leader.clone().map(ObjectRef::Server).into_iter().collect(),
            ..Signal::default()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    #[test]
    fn a_slow_leader_fires_and_a_slow_link_does_not() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.pass(10).timing = (seconds(3), seconds(3));
        assert!(cluster.pass(90).open(RULE.id).is_empty());
        cluster.timing = (Duration::ZERO, seconds(1));
        assert_eq!(cluster.pass(70).only(RULE.id).signal.summary, "the leader of east takes 1.0 s to answer");
    }
}
