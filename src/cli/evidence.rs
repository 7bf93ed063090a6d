//! Has a session read the evidence about the targets of a command.

use crate::cli::prelude::*;
use crate::cli::runtime::FIRST_READ_TIMEOUT;
use crate::client::input::Event;

/// A node that does not answer is given up on sooner than this.
pub const EVIDENCE_TIMEOUT: Duration = Duration::from_secs(4);
/// For the checks that each client must be asked for.
pub const CHECKS_TIMEOUT: Duration = Duration::from_secs(30);
/// For the checks of a dependency that an outage is about to reach.
const SPREADING_TIMEOUT: Duration = Duration::from_secs(6);
/// Each round may bring one more job into the chain.
const MOST_ROUNDS: usize = 4;

/// As soon as the jobs are listed, so that the first read fetches their evidence.
pub async fn ask_about_jobs(session: &mut Session, typed: &[String]) {
    let named = |observation: &Observation| -> Vec<(SiteId, Key)> {
        let jobs = observation.sites().flat_map(|(_, site)| site.workload.jobs.iter().map(move |job| (site, &job.key)));
        jobs.filter(|(_, job)| typed.iter().any(|typed| job.name == &**typed || job.to_string() == *typed))
            .map(|(site, job)| (site.id.clone(), job.clone()))
            .collect()
    };
    let listed = session.until(FIRST_READ_TIMEOUT, |now| now.synced || !named(now).is_empty()).await;
    session.sender.send(Event::AskedAbout(Interest::in_jobs(named(&listed)))).await;
}

/// When many jobs fail, evidence is read only of some, and of those that are asked about.
pub async fn read_evidence(
    session: &mut Session,
    mut observation: Arc<Observation>,
    (site, object): &(SiteId, ObjectRef),
) -> Arc<Observation> {
    for _ in 0..MOST_ROUNDS {
        if observation.awaits_checks {
            observation = session.until(CHECKS_TIMEOUT, |now| !now.awaits_checks && !now.awaits_evidence).await;
        }
        let incomplete = Answer::about(&observation, site, object).filter(|answer| !answer.chain.missing.is_empty());
        let has_new = |jobs: &Vec<_>| jobs.iter().any(|job| !observation.asked_about.jobs.contains(job));
        let Some(jobs) = incomplete.map(|answer| answer.jobs()).filter(has_new) else {
            break;
        };
        observation = session.ask(Interest { jobs, ..observation.asked_about.clone() }, EVIDENCE_TIMEOUT).await;
    }
    observation
}

/// A job's checks may fail before those of the job that it needs, and would then seem to be the cause.
///
/// `None` if there was nothing to wait for.
pub async fn await_checks(
    session: &mut Session,
    observation: &Observation,
    is_awaited: impl Fn(&Observation) -> bool,
) -> Option<Arc<Observation>> {
    if !is_awaited(observation) {
        return None;
    }
    Some(session.until(SPREADING_TIMEOUT, |now| !is_awaited(now) && !now.awaits_evidence).await)
}

/// The same for the chain of one target.
pub async fn await_spreading(
    session: &mut Session,
    observation: Arc<Observation>,
    target: &TargetRef,
) -> Arc<Observation> {
    let is_awaited = |now: &Observation| {
        let answer = Answer::about(now, &target.0, &target.1);
        answer.is_some_and(|answer| answer.chain.findings.iter().any(|each| each.awaits_checks()))
    };
    match await_checks(session, &observation, is_awaited).await {
        Some(later) => read_evidence(session, later, target).await,
        None => observation,
    }
}

/// Reads the target's logs and its use. Only where no cause is known is it worth waiting to see whether memory rises.
pub async fn examine(
    session: &mut Session,
    observation: Arc<Observation>,
    (site, object): &TargetRef,
) -> Arc<Observation> {
    let Some(answer) = Answer::about(&observation, site, object) else { return observation };
    let read = session.ask(answer.interest(), EVIDENCE_TIMEOUT).await;
    let awaits_samples = |now: &Observation| now.examinations.iter().any(|(_, found)| found.awaits_samples);
    if answer.chain.has_cause || !awaits_samples(&read) {
        return read;
    }
    session.until(EVIDENCE_TIMEOUT, |now| !awaits_samples(now)).await
}
