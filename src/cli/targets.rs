//! The targets of `check` and `watch`, and the wait for them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::why::{ask_about_jobs, read_evidence};
use crate::engine::Observation;
use crate::model::{ObjectRef, brief};
use crate::report::Status;
use crate::report::targets::TargetCheck;
use crate::runtime::session::Session;
use crate::why::scope::{TargetRef, findings_of};
use crate::why::{Answer, Rollout, RolloutWatch, TargetHealth, find_target};

pub fn resolve(observation: &Observation, typed: &[String]) -> Result<Vec<TargetRef>> {
    typed.iter().map(|typed| find_target(observation, typed).map_err(anyhow::Error::msg)).collect()
}

pub async fn check(
    mut session: Session,
    typed: &[String],
    settle: Duration,
    wait: Option<Duration>,
) -> Result<TargetCheck> {
    ask_about_jobs(&mut session, typed).await;
    let first = session.first_read().await;
    let targets = resolve(&first, typed)?;
    let (mut observation, unfinished) = if let Some(limit) = wait {
        wait_until_healthy(&mut session, &targets, limit).await
    } else {
        let suspects = findings_of(&first, &targets);
        let is_settled =
            |now: &Observation| now.all_findings().all(|each| each.is_confirmed() || !suspects.contains(&each.id));
        (session.until(settle, is_settled).await, None)
    };
    for target in &targets {
        observation = read_evidence(&mut session, observation, target).await;
    }
    Ok(TargetCheck::new(&observation, &targets, unfinished))
}

async fn wait_until_healthy(
    session: &mut Session,
    targets: &[TargetRef],
    limit: Duration,
) -> (Arc<Observation>, Option<(Status, String)>) {
    let first = session.latest();
    let watch = |(site, object): &TargetRef| {
        let ObjectRef::Job(job) = object else { return None };
        let version = first.site(site)?.1.workload.current_spec(job).map_or(0, |spec| spec.version);
        Some(RolloutWatch::new(site, object, version))
    };
    let mut watches: Vec<_> = targets.iter().map(watch).collect();
    let mut unfinished = None;
    let has_ended = |now: &Observation| {
        let states = targets.iter().zip(&mut watches).map(|((site, object), watch)| {
            let unwell = Answer::about(now, site, object).filter(|answer| answer.health != TargetHealth::Healthy);
            match (watch.as_mut().map(|watch| watch.update(now)), unwell) {
                (Some(Rollout::Failed(why)), _) => Some((Status::Critical, format!("it cannot become healthy: {why}"))),
                (Some(Rollout::Stalled(why) | Rollout::UnderWay(why)), _) => {
                    Some((Status::Warning, format!("after {}: {why}", brief(limit))))
                }
                (_, unwell) => unwell.map(|answer| {
                    (Status::Warning, format!("after {}, {} is not healthy", brief(limit), answer.target.name))
                }),
            }
        });
        unfinished = states.flatten().max_by_key(|(status, _)| *status == Status::Critical);
        unfinished.as_ref().is_none_or(|(status, _)| *status == Status::Critical)
    };
    let observation = session.until(limit.max(SHORTEST_WAIT), has_ended).await;
    (observation, unfinished)
}

/// A job counts as healthy only once it has been so for a moment.
const SHORTEST_WAIT: Duration = Duration::from_secs(5);
