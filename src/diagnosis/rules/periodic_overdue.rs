//! `periodic-overdue`

use crate::diagnosis::jobs::runs::Outcome;
use crate::diagnosis::placement::scheduling::spec;
use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("periodic-overdue"),
    meaning: "A periodic job does not run when its schedule says that it should.",
    why: "With prohibit_overlap, a run that hangs makes Nomad skip every later launch, and say so only in its debug \
          log. Runs may also queue for room, or the leader may have stopped launching them.",
    advice: "Stop the run that hangs, or make room for those that wait. If nothing is launched, submit the job again.",
    quiet: "One missed launch, a run that takes less than three times as long as the longest good one, and a disabled \
            schedule. A job with no run left is not judged, since a forced garbage collection looks the same.",
    grace: seconds(600),
    needs: &[Source::Jobs, Source::Allocations, Source::Evaluations],
    check: Check::Job(check),
    investigates: Investigates::Tasks,
    breaks: &[Edge::RunOf],
    ..Rule::DEFAULTS
};

const EVERY: Duration = seconds(5);
/// The time from a launch until its run is listed and placed.
const LAUNCHING: Duration = seconds(10);
const MOST_COUNTED: usize = 100;

/// The launches since `time`, if there were at least two: the time of the second, and their number in words.
fn launches_since(cx: &Context, schedule: &Schedule, time: Time) -> Option<(Time, String)> {
    let due: Vec<Time> =
        schedule.launches_after(time).take_while(|at| *at + LAUNCHING < cx.now).take(MOST_COUNTED).collect();
    let more = if due.len() == MOST_COUNTED { " or more" } else { "" };
    Some((*due.get(1)?, format!("{}{more} launches", due.len())))
}

fn check(cx: &Context, key: &Key, verdict: &mut Verdict) {
    let Some(job) = active_job(cx, key).filter(|job| job.is_parent) else { return };
    let Some(schedule) = spec(cx, job, verdict).and_then(|spec| spec.schedule.as_ref()).filter(|each| each.enabled)
    else {
        return;
    };
    verdict.ask_again_at(cx.now + EVERY);
    // The runs of a job that is also parameterized are periodic jobs themselves.
    let runs = latest_runs(cx, key);
    let Some(newest) = runs.first().filter(|run| !run.job.is_parent) else { return };
    let good = runs.iter().filter(|run| run.outcome == Outcome::Succeeded);
    let usual = good.map(|run| run.ended().since(run.launched())).max().unwrap_or_default();
    let unplaced: Vec<&Run> = runs.iter().take_while(|run| run.outcome == Outcome::Unplaced).collect();
    let run = unplaced.last().copied().unwrap_or(newest);
    let age = cx.now.since(run.launched());
    let from = match run.outcome {
        Outcome::Unplaced => run.launched(),
        Outcome::Running if schedule.prohibit_overlap && age < usual * 3 => return,
        Outcome::Running if schedule.prohibit_overlap => run.launched(),
        _ if schedule.prohibit_overlap => run.ended().max(run.launched()).max(job.submitted),
        _ => run.launched().max(job.submitted),
    };
    let Some((since, launches)) = launches_since(cx, schedule, from) else { return };
    let failure = run.allocations.iter().find_map(|each| TaskFailure::of(cx, each));
    let held_up = failure.map(|each| format!("; it is held up by: {}", each.message())).unwrap_or_default();
    let (summary, next) = match run.outcome {
        Outcome::Unplaced => {
            let reason = shortfalls(cx, &run.job.key).into_iter().flat_map(|each| each.reasons).next();
            let reason = reason.unwrap_or_else(|| "the scheduler has given no reason".into());
            let waiting = counted(unplaced.len(), "run");
            (
                format!("{key} has had no room for {waiting} in {}: {reason}", brief(age)),
                "Make room, or correct the job.",
            )
        }
        Outcome::Running if schedule.prohibit_overlap => (
            format!(
                "{key} has skipped {launches}: one run has not ended after {}, and overlap is prohibited{held_up}",
                brief(age)
            ),
            "Find out what that run waits for, and stop it if it hangs.",
        ),
        _ => (format!("{key} has missed {launches}"), "Read the leader's log, and submit the job again."),
    };
    let mut evidence = vec![
        format!("{} was launched at {}Z", run.job.key, run.launched().clock_seen_from(cx.now)),
        format!("its schedule is {}", listed(&schedule.crons, 3)),
    ];
    evidence.extend((!usual.is_zero()).then(|| format!("its longest good run took {}", brief(usual))));
    let signal = Signal {
        subject: ObjectRef::job(key),
        severity: Severity::Warning,
        summary,
        evidence,
        impact: "Its scheduled work is not being done.".into(),
        next: next.into(),
        command: cx.job_command("job status", &run.job.key),
        related: vec![ObjectRef::job(&run.job.key)],
        ..Signal::default()
    };
    let hangs = run.outcome == Outcome::Running && schedule.prohibit_overlap && failure.is_none();
    let repair = hangs.then(|| Repair { site: cx.site.id.clone(), action: RepairAction::Stop(run.job.key.clone()) });
    let command = repair.as_ref().map_or_else(|| signal.command.clone(), Repair::command);
    verdict.flag(Signal { since: Some(since), is_cause: hangs, repair, command, ..signal });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    fn launched(prohibit_overlap: bool, status: &str) -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.make_periodic(prohibit_overlap);
        cluster.launch("periodic", status);
        cluster
    }

    #[test]
    fn a_run_that_hangs_and_launches_that_stop_are_told_apart() {
        let summary = |mut cluster: TestCluster| cluster.pass(750).only(RULE.id).signal.summary;
        assert!(summary(launched(true, "running")).starts_with("shop has skipped 12 launches: one run has not ended"));
        assert_eq!(summary(launched(false, "complete")), "shop has missed 12 launches");
    }

    #[test]
    fn a_run_that_is_long_as_usual_and_a_job_with_no_run_left_are_no_alarm() {
        let mut cluster = launched(true, "complete");
        cluster.allocations[0].modified = cluster.now + seconds(900);
        assert_eq!(cluster.pass(900).launch("periodic", "running").pass(800).alarms(), [""; 0]);

        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.make_periodic(true);
        assert!(cluster.pass(200).open(RULE.id).is_empty());
    }
}
