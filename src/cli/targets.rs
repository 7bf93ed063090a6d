//! The targets of `check` and `watch`, and the wait for them.

use super::evidence::{ask_about_jobs, await_spreading, read_evidence};
use crate::cli::prelude::*;
use crate::client::input::Event;
use crate::diagnosis::why::scope::findings_of;
use crate::diagnosis::why::{Gate, Rollout, TargetHealth};
use crate::report::Status;
use crate::report::targets::TargetCheck;

const PARTIAL_READ_TIMEOUT: Duration = Duration::from_secs(2);

pub fn resolve(observation: &Observation, typed: &[String]) -> Result<Vec<TargetRef>> {
    typed.iter().map(|typed| find_target(observation, typed).map_err(anyhow::Error::msg)).collect()
}

/// Without a target, every site.
pub fn resolve_or_all(observation: &Observation, typed: Option<&String>) -> Result<Vec<TargetRef>> {
    match typed {
        Some(typed) => resolve(observation, std::slice::from_ref(typed)),
        None => Ok(observation.sites().map(|(_, site)| (site.id.clone(), ObjectRef::Site)).collect()),
    }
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
    check_in(&mut Session::start(settings, &Depth::Verdicts)?, typed, settle, wait).await
}

pub async fn check_in(
    session: &mut Session,
    typed: &[String],
    settle: Duration,
    wait: Option<Duration>,
) -> Result<TargetCheck> {
    ask_about_jobs(session, typed).await;
    let first = session.first_read().await;
    let targets = resolve(&first, typed)?;
    let (mut observation, ending) = if let Some(limit) = wait {
        let gates = targets.iter().zip(typed).map(|(target, typed)| Gate::new(&first, target, typed)).collect();
        let (observation, ending) = wait_for(session, gates, limit).await;
        (observation, Some(ending))
    } else {
        let mut read = first;
        for target in &targets {
            read = read_evidence(session, read, target).await;
            read = await_spreading(session, read, target).await;
        }
        let suspects = findings_of(&read, &targets);
        let is_starting = |now: &Observation| {
            now.has_blind_spot(BlindSpot::Starting) && TargetCheck::new(now, &targets, None).is_starting()
        };
        let is_settled = |now: &Observation| {
            let is_open = |incident: &Arc<Incident>| {
                let own = || incident.unmuted().filter(|finding| suspects.contains(&finding.id));
                let confirmed =
                    own().filter(|finding| finding.is_confirmed()).map(|finding| finding.signal.severity).max();
                own().any(|finding| finding.signal.severity > confirmed.unwrap_or_default())
            };
            !now.incidents.iter().any(is_open) && !is_starting(now)
        };
        (session.until(settle, is_settled).await, None)
    };
    for target in &targets {
        observation = read_evidence(session, observation, target).await;
    }
    Ok(TargetCheck::new(&observation, &targets, ending))
}

async fn wait_for(
    session: &mut Session,
    mut gates: Vec<Gate>,
    limit: Duration,
) -> (Arc<Observation>, (Status, String)) {
    session.sender.send(Event::AskedAbout(Interest::in_jobs(gates.iter().flat_map(Gate::jobs).collect()))).await;
    let late = |why: String| format!("after {}: {why}", brief(limit));
    let mut ending = (Status::Unknown, String::new());
    let has_ended = |now: &Observation| {
        let ranked = gates.iter_mut().flat_map(|gate| gate.update(now)).map(|state| match state {
            Rollout::Healthy(words) => (0, Status::Ok, words),
            Rollout::Unknown(why) => (1, Status::Unknown, late(why)),
            Rollout::Stalled(why) | Rollout::UnderWay(why) => (2, Status::Warning, late(why)),
            Rollout::Denied(why) => (3, Status::Unknown, why),
            Rollout::Failed(why) => (4, Status::Critical, format!("it cannot become healthy: {why}")),
        });
        let Some((rank, status, words)) = ranked.max_by_key(|(rank, ..)| *rank) else { return true };
        ending = (status, words);
        !matches!(rank, 1 | 2)
    };
    (session.until(limit.max(SHORTEST_WAIT), has_ended).await, ending)
}

/// A job counts as healthy only once it has been so for a moment.
const SHORTEST_WAIT: Duration = Duration::from_secs(5);
