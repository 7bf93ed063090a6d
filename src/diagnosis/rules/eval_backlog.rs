//! `eval-backlog`

use crate::client::resources::broker::BrokerPaused;
use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::servers::metrics;

pub static RULE: Rule = Rule {
    id: RuleId::new("eval-backlog"),
    meaning: "Evaluations stay pending, or the broker is paused.",
    why: "Someone paused the broker, the servers run no schedulers, or evaluations come faster than they are \
          processed, as when many nodes flap. Until then nothing is placed, replaced or deployed.",
    advice: "If the broker is paused, find out why before you resume it. Otherwise stop what makes the evaluations, \
                 and look at the servers' CPU.",
    quiet: "Evaluations that are meant to wait, as before a reschedule, and blocked ones.",
    grace: seconds(60),
    needs: &[Source::Evaluations],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    breaks: &[Edge::ScheduledBy],
    ..Rule::DEFAULTS
};

const BROKER_EVERY: Duration = seconds(30);
/// With more than this waiting, the region as a whole stands still.
const STORM: usize = 100;

fn check(cx: &Context, verdict: &mut Verdict) {
    let pending = cx.site.workload.evaluations.iter().filter(|each| each.status == EvaluationStatus::Pending);
    let due: Vec<(Time, &Key)> = pending
        .map(|each| (each.not_before.unwrap_or(each.created), &each.job))
        .filter(|(at, _)| *at <= cx.now)
        .collect();
    let oldest = due.iter().map(|(at, _)| *at).min();
    let is_late = oldest.is_some_and(|at| verdict.has_lasted(at, cx.now));
    let asked = cx.site.reads.get(&Query::Broker).map(|read| read.at + BROKER_EVERY);
    verdict.query_at(asked.unwrap_or(cx.now), cx.now, Priority::Urgent, Query::Broker);
    if !cx.site.read_since(&Query::Broker, Time::default()) {
        verdict.caveat(cx.site.why_unread(&Query::Broker));
    }
    if cx.site.workload.evaluations_are_cut {
        verdict.caveat(crate::diagnosis::placement::scheduling::CUT);
    }
    let paused = BrokerPaused::latest(cx.site, ()).is_some_and(|(_, paused)| *paused);
    if !paused && !is_late {
        return;
    }
    let waiting = counted(due.len(), "evaluation");
    let jobs: BTreeSet<&Key> = due.iter().map(|(_, job)| *job).collect();
    let mut evidence: Vec<String> =
        paused.then(|| "the scheduler configuration has PauseEvalBroker set".into()).into_iter().collect();
    evidence.extend(
        oldest.map(|at| format!("at least {waiting} pending, the oldest since {}Z", at.clock_seen_from(cx.now))),
    );
    let leaders = cx.site.raft.leader.as_ref().and_then(|leader| metrics::latest(cx.site, leader).last());
    if let Some(ServerMetrics { ready_evaluations: Some(ready), plan_queue: Some(plans), .. }) = leaders {
        evidence.push(format!("the leader has {ready} ready for a scheduler, and {plans} in its plan queue"));
    }
    let repair = paused.then(|| Repair { site: cx.site.id.clone(), action: RepairAction::ResumeBroker });
    let signal = Signal {
        severity: if due.len() > STORM || (paused && is_late) { Severity::Critical } else { Severity::Warning },
        summary: format!(
            "{}; {waiting} waiting",
            if paused { "the evaluation broker is paused" } else { "the scheduler is behind" }
        ),
        evidence,
        impact: if jobs.is_empty() {
            "Nothing will be placed or replaced.".into()
        } else {
            format!("Nothing is placed or replaced for {}.", listed(jobs, 4))
        },
        next: if paused {
            "Find out who paused it, and then resume it."
        } else {
            "Find what creates the evaluations, and check the servers' CPU."
        }
        .into(),
        command: repair.as_ref().map_or(cx.command("eval list -status=pending -namespace='*'", None), Repair::command),
        repair,
        ..Signal::default()
    };
    let links = [cx.link(Edge::RunsOn, ObjectRef::Site).by_timing()].into_iter().chain(links_to_servers(cx));
    verdict.flag(Signal { since: oldest, links: links.filter(|_| !paused).collect(), ..signal });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::{START, TestCluster};

    #[test]
    fn waiting_by_design_is_quiet_and_aging_or_a_pause_is_not() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.evaluate("pending").not_before = Some(START + seconds(200));
        assert!(cluster.pass(200).open(RULE.id).is_empty());
        assert_eq!(cluster.pass(65).only(RULE.id).signal.summary, "the scheduler is behind; 1 evaluation waiting");
        (cluster.evaluations, cluster.broker_paused) = (Vec::new(), true);
        assert!(cluster.pass(100).only(RULE.id).signal.summary.contains("paused"));
    }

    #[test]
    fn a_broker_that_cannot_be_read_is_not_taken_for_running() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.refuse = |query| *query == Query::Broker;
        assert_eq!(cluster.pass(3).unchecked(RULE.id).unwrap(), "the token lacks it");
        cluster.evaluate("pending");
        cluster.pass(70).only(RULE.id);
        cluster.evaluations.clear();
        assert!(cluster.pass(2).open(RULE.id).is_empty());
    }
}
