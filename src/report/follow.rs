//! Follows what an action has begun to its end, for the screen and for `--wait`. It sends nothing.

use crate::actions::{ActionRunner, Outcome, Report};
use crate::diagnosis::context::Context;
use crate::diagnosis::placement::prediction::agreement::{Agreement, agreement};
use crate::diagnosis::why::{Rollout, RolloutWatch};
use crate::report::prelude::*;

/// A rollout that makes no step for this long has passed every default deadline of Nomad's.
const LONGEST_STANDSTILL: Duration = seconds(900);
/// Longer than an election, and than Nomad takes to give its verdict on checks that pass.
const LONGEST_BLINDNESS: Duration = seconds(300);

/// A rollout that has ended well counts only once the cluster is as the plan predicted.
fn agreed(state: Rollout, observation: &Observation, report: &Report) -> Rollout {
    let (Rollout::Healthy(_), Some((cluster, site))) = (&state, observation.site(&report.intent.site)) else {
        return state;
    };
    let mut seen = report.prediction.clone();
    // The plan also read the namespaces that the session does not watch.
    seen.groups.retain(|each| site.workload.jobs.get(&each.job).is_some_and(|job| job.is_long_running()));
    match agreement(&Context { now: observation.now, cluster, site }, &seen, report.sent) {
        Agreement::Cannot(why) => Rollout::Stalled(why),
        Agreement::NotYet(words) => Rollout::UnderWay(words),
        Agreement::Agrees(_) => {
            match report.prediction.groups.iter().find(|each| site.workload.jobs.get(&each.job).is_none()) {
                Some(unwatched) => Rollout::Denied(format!("{} is in a namespace that is not watched", unwatched.job)),
                None => state,
            }
        }
    }
}

/// Replaces the outcome with the ending, if the action succeeded and is one that is followed.
pub async fn follow(runner: &ActionRunner, report: &mut Report, progress: &(impl Fn(String) + Sync)) {
    let Some(object) = report.intent.followed().filter(|_| report.outcome.succeeded()) else { return };
    let version = match runner.current_version(&report.intent.site, &object).await {
        Ok(version) => version,
        Err(why) => {
            (report.outcome, report.detail) =
                (Outcome::Unknown, format!("it has begun, but cannot be followed: {why}").into());
            return;
        }
    };
    let (mut watch, mut observations) =
        (RolloutWatch::new(&report.intent.site, &object, version), runner.observations.clone());
    let mut last = (String::new(), runner.latest().now);
    let (outcome, detail) = loop {
        let observation = runner.latest();
        match agreed(watch.update(&observation), &observation, report) {
            Rollout::Healthy(words) => break (Outcome::Healthy, words),
            Rollout::Stalled(why) => break (Outcome::Stalled, why),
            Rollout::Failed(why) => break (Outcome::Failed, why),
            Rollout::Denied(why) => break (Outcome::Unknown, format!("it has begun, but {why}")),
            Rollout::UnderWay(words) | Rollout::Unknown(words) if words != last.0 => {
                progress(format!("{}: {words}", report.title));
                last = (words, observation.now);
            }
            // A drain may wait for batch work until its deadline.
            Rollout::UnderWay(words)
                if observation.now.since(last.1) > LONGEST_STANDSTILL && matches!(object, ObjectRef::Job(_)) =>
            {
                break (Outcome::Stalled, format!("nothing has changed for {}: {words}", brief(LONGEST_STANDSTILL)));
            }
            Rollout::Unknown(words) if observation.now.since(last.1) > LONGEST_BLINDNESS => {
                break (Outcome::Unknown, words);
            }
            Rollout::UnderWay(_) | Rollout::Unknown(_) => {}
        }
        if observations.changed().await.is_err() {
            break (Outcome::Unknown, "the console is ending".into());
        }
    };
    (report.outcome, report.detail) = (outcome, Text::from(detail));
    if let Some((entry, problem)) = &mut report.entry {
        *problem = runner.enter_outcome(entry, outcome.word()).await;
    }
}
