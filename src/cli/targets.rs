//! The targets of `check` and `watch`, and the wait for them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::why::{ask_about_jobs, read_evidence};
use crate::config::Settings;
use crate::engine::Observation;
use crate::feed::site_feed::Depth;
use crate::model::{ObjectRef, Spec, brief};
use crate::report::Status;
use crate::report::targets::TargetCheck;
use crate::runtime::session::Session;
use crate::why::scope::{TargetRef, findings_of};
use crate::why::{Answer, Rollout, RolloutWatch, TargetHealth, find_target};

const PARTIAL_READ_TIMEOUT: Duration = Duration::from_secs(2);

pub fn resolve(observation: &Observation, typed: &[String]) -> Result<Vec<TargetRef>> {
    typed.iter().map(|typed| find_target(observation, typed).map_err(anyhow::Error::msg)).collect()
}

/// Reads only the jobs of these names. That can show that nothing is wrong with them; any other answer takes a full read.
async fn check_healthy_jobs(settings: Settings, typed: &[String]) -> Option<TargetCheck> {
    let mut session = Session::start(settings, &Depth::Jobs(typed.into())).ok()?;
    let observation = session.until(PARTIAL_READ_TIMEOUT, |observation| observation.synced).await;
    let targets = resolve(&observation, typed).ok().filter(|_| observation.synced && observation.sees_everything())?;
    let is_well = |(site, object): &TargetRef| {
        let ObjectRef::Job(job) = object else { return false };
        observation
            .site(site)
            .and_then(|(_, site)| site.workload.current_spec(job))
            .is_some_and(|spec| is_judged_alone(spec))
            && Answer::about(&observation, site, object).is_some_and(|answer| answer.health == TargetHealth::Healthy)
    };
    (targets.iter().all(is_well) && findings_of(&observation, &targets).is_empty())
        .then(|| TargetCheck::new(&observation, &targets, None))
}

/// A parent is judged by its runs, and a template by the services that it reads.
fn is_judged_alone(spec: &Spec) -> bool {
    spec.job.is_long_running() && spec.groups.iter().all(|group| group.templates.is_empty())
}

pub async fn check(
    settings: Settings,
    typed: &[String],
    settle: Duration,
    wait: Option<Duration>,
) -> Result<TargetCheck> {
    if wait.is_none()
        && let Some(check) = check_healthy_jobs(settings.clone(), typed).await
    {
        return Ok(check);
    }
    let mut session = Session::start(settings, &Depth::Verdicts)?;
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
