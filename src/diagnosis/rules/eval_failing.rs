//! `eval-failing`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::servers::metrics;

pub static RULE: Rule = Rule {
    id: RuleId::new("eval-failing"),
    meaning: "Three or more of a job's evaluations failed in 15 minutes.",
    why: "The leader keeps rejecting the job's plans, most often because one node's ports or resources differ from \
          what the schedulers see, or a scheduler keeps dying on the job.",
    advice: "Look for \"plan for node rejected\" in the leader's log, and drain that node.",
    quiet: "A single conflict between two schedulers, and old failures.",
    grace: seconds(60),
    needs: &[Source::Jobs, Source::Evaluations],
    check: Check::Job(check),
    investigates: Investigates::Agents,
    breaks: &[Edge::ScheduledBy],
    is_symptom: true,
    ..Rule::DEFAULTS
};

const WINDOW: Duration = seconds(900);

fn check(cx: &Context, job: &Key, verdict: &mut Verdict) {
    let recent = cx.site.workload.evaluations.of_job(job).iter().filter(|each| cx.now.since(each.created) < WINDOW);
    let mut failed: Vec<_> = recent.filter(|each| each.status == EvaluationStatus::Failed).collect();
    failed.sort_by_key(|each| each.created);
    let ([first, _, .., last], Some(_)) = (&failed[..], active_job(cx, job)) else { return };
    verdict.ask_again_at(first.created + WINDOW);
    let signal = Signal {
        subject: ObjectRef::job(job),
        severity: Severity::Warning,
        summary: format!("{} of {job} failed: {}", counted(failed.len(), "evaluation"), last.description),
        evidence: failed
            .iter()
            .rev()
            .take(5)
            .map(|each| format!("{} at {}Z: {}", each.id.short(), each.created.clock(), each.description))
            .collect(),
        impact: format!("Changes to {job} are not carried out."),
        next: "Read the leader's log for rejected plans.".into(),
        command: command(cx.site, "eval status", Some(&job.namespace), Some(&last.id)),
        related: vec![ObjectRef::Evaluation(last.id.clone())],
        ..Signal::default()
    };
    let leaders = cx.site.raft.leader.as_ref().and_then(|leader| metrics::latest(cx.site, leader).last());
    let rejected = leaders.into_iter().flat_map(|latest| &latest.rejected_plans);
    let links =
        rejected.map(|(node, _)| cx.link(Edge::ScheduledBy, ObjectRef::Node(node.clone())).by_timing()).collect();
    verdict.flag(Signal { since: Some(first.created), links, ..signal });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    #[test]
    fn the_third_failure_fires_and_old_ones_fade() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        for _ in 0..3 {
            assert!(cluster.pass(60).open(RULE.id).is_empty());
            cluster.evaluate("failed").description = "maximum attempts reached (5)".into();
        }
        assert_eq!(
            cluster.pass(1).only(RULE.id).signal.summary,
            "3 evaluations of shop failed: maximum attempts reached (5)"
        );
        assert!(cluster.pass(800).open(RULE.id).is_empty());
    }
}
