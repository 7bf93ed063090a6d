//! Has `why` wait for agents' logs while it has no cause.

use super::evidence::EVIDENCE_TIMEOUT;
use crate::cli::prelude::*;

/// Returns once each answer has a cause, no log can add one, or `limit` has passed. Ctrl-C ends the wait.
pub async fn for_a_cause(
    session: &mut Session,
    limit: Duration,
    answers: impl Fn(&Observation) -> Vec<Answer>,
) -> Result<Arc<Observation>> {
    let awaited = |now: &Observation| -> Vec<Text> {
        let Some(worst) = answers(now).into_iter().next() else { return Vec::new() };
        let found = worst.chain.findings.last().and_then(|root| root.investigation.as_ref());
        found.map(|found| found.awaits_logs.clone()).unwrap_or_default()
    };
    let mut observation = session.latest();
    if !limit.is_zero() && answers(&observation).first().is_none_or(|worst| !worst.chain.has_cause) {
        observation = ask_the_leaders(session, &observation).await;
    }
    let agents = awaited(&observation);
    if agents.is_empty() || limit.is_zero() {
        return Ok(observation);
    }
    remark(&format!("listening to the log of {} for up to {}; Ctrl-C answers now", listed(agents, 3), brief(limit)));
    let stopped = termination()?;
    tokio::select! {
        _ = session.until(limit, |now| awaited(now).is_empty()) => {}
        () = stopped => {}
    }
    Ok(session.latest())
}

/// Whoever asks was paged, so a leader's errors count even where nothing else shows.
async fn ask_the_leaders(session: &mut Session, observation: &Observation) -> Arc<Observation> {
    let sites = observation.sites().filter(|(cluster, _)| !cluster.without_quotes);
    let logs = sites.filter_map(|(_, site)| Some((site.id.clone(), site.past_log(&site.leader_agent()?)?)));
    session.ask(Interest { reads: logs.collect(), ..observation.asked_about.clone() }, EVIDENCE_TIMEOUT).await;
    session.until(EVIDENCE_TIMEOUT, |now| !now.awaits_leaders_logs() && !now.awaits_evidence).await
}
