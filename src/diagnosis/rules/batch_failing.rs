//! `batch-failing`

use crate::diagnosis::jobs::runs::Outcome;
use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("batch-failing"),
    meaning: "The latest runs of a periodic or parameterized job have failed.",
    why: "Each run is a job of its own that ends as `dead` whether it worked or not, so the parent looks the same \
          while its work is not done.",
    advice: "Read the line that is quoted from the task's log, fix what it names, and launch the job again.",
    quiet: "A periodic run that fails once and is followed by a good one within five minutes, fewer than three failed \
            dispatches in a row, and stopped runs. A failed job with no parent is only info. Runs that Nomad has \
            collected, by default after four hours, are not seen.",
    grace: seconds(10),
    needs: &[Source::Jobs, Source::Allocations, Source::Evaluations],
    check: Check::Job(check),
    investigates: Investigates::Tasks,
    suggestions: &[Remedy::Revert],
    breaks: &[Edge::RunOf],
    ..Rule::DEFAULTS
};

/// A change to a run does not name its parent.
const EVERY: Duration = seconds(5);
const FOR_THE_NEXT_RUN: Duration = seconds(300);
const DISPATCHES_IN_A_ROW: usize = 3;

fn check(cx: &Context, key: &Key, verdict: &mut Verdict) {
    let Some(job) = active_job(cx, key).filter(|job| job.kind.is_batch() && job.parent.is_none()) else { return };
    let mut runs = if job.is_parent { latest_runs(cx, key) } else { vec![Run::of(cx, job)] };
    if job.is_parent {
        verdict.ask_again_at(cx.now + EVERY);
    }
    runs.retain(Run::is_finished);
    let failed: Vec<&Run> = runs.iter().take_while(|run| run.outcome == Outcome::Failed).collect();
    let (Some(newest), Some(oldest)) = (failed.first(), failed.last()) else { return };
    let Some(allocation) = newest.allocations.iter().find(|each| !each.has_succeeded()) else { return };
    let is_periodic = newest.job.key.name.contains("/periodic-");
    if job.is_parent && !is_periodic && failed.len() < DISPATCHES_IN_A_ROW {
        return;
    }
    if allocation.tasks.is_none() {
        verdict.await_tasks(cx.site, allocation);
    }
    let reason = TaskFailure::of(cx, allocation).map_or_else(
        || {
            if allocation.has_timed_out {
                return "it ran past its max_run_duration".into();
            }
            format!(
                "it was stopped on {} before it had finished ({})",
                allocation.node_name, allocation.desired_description
            )
        },
        |each| each.message(),
    );
    let when = |run: &Run| run.ended().clock_seen_from(cx.now);
    let last_success = match runs.get(failed.len()) {
        Some(run) => format!("Its last good run ended at {}Z.", when(run)),
        None if job.is_parent => "None of its latest runs has succeeded.".into(),
        None => "Its work is not done.".into(),
    };
    let signal = Signal {
        subject: ObjectRef::job(key),
        severity: if job.is_parent { Severity::Warning } else { Severity::Info },
        summary: match failed.len() {
            _ if !job.is_parent => format!("{key} has failed: {reason}"),
            1 => format!("the last run of {key} failed: {reason}"),
            count => format!("the last {count} runs of {key} failed: {reason}"),
        },
        evidence: vec![format!("{} ended at {}Z", described(allocation), when(newest))],
        problem: reason.clone(),
        impact: last_success,
        next: "Remove what made it fail, and run it again.".into(),
        command: allocation_command(cx.site, "alloc status", allocation),
        related: vec![ObjectRef::allocation(allocation)],
        ..Signal::default()
    };
    let extra_grace = if is_periodic && failed.len() == 1 { FOR_THE_NEXT_RUN } else { Duration::ZERO };
    verdict.flag(Signal { since: Some(oldest.ended()), extra_grace, ..signal });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    fn after(kind: &str, runs: &[&str]) -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.make_periodic(false);
        for status in runs {
            cluster.launch(kind, status).pass(60);
        }
        cluster
    }

    #[test]
    fn failed_runs_are_reported_under_the_parent_with_their_stderr() {
        let mut cluster = after("periodic", &["complete", "failed", "failed", "running"]);
        assert_eq!(
            cluster.only(RULE.id).summary(),
            "the last 2 runs of shop failed: Exit Code: 3; stderr: fatal: no such bucket"
        );
        assert!(cluster.launch("periodic", "complete").pass(10).open(RULE.id).is_empty());
    }

    #[test]
    fn one_failed_run_waits_for_the_next_and_dispatches_must_fail_three_times() {
        assert!(after("periodic", &["complete", "failed", "complete"]).alarms().is_empty());
        assert!(after("periodic", &["failed"]).pass(300).alarms().contains(&RULE.id));
        assert!(after("dispatch", &["failed", "failed"]).open(RULE.id).is_empty());
        assert_eq!(after("dispatch", &["failed"; 3]).confirmed(RULE.id).len(), 1);
    }

    #[test]
    fn a_run_that_ends_at_its_max_run_duration_has_not_succeeded() {
        let mut cluster = TestCluster::with_job(crate::cluster::Provider::Nomad, 0);
        cluster.make_periodic(false);
        for _ in 0..2 {
            cluster.launch("periodic", "complete").allocations.last_mut().unwrap().has_timed_out = true;
            cluster.pass(30);
        }
        assert!(cluster.only("batch-failing").signal.summary.ends_with("it ran past its max_run_duration"));
    }
}
