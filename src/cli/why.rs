//! `why`: from the thing that paged to its cause.

use std::process::ExitCode;

use super::check::observe;
use super::evidence::{ask_about_jobs, await_spreading, examine, read_evidence};
use super::listening;
use crate::cli::prelude::*;
use crate::cli::runtime::process::leave_to_exit;
use crate::diagnosis::why::TargetHealth;
use crate::report::{Status, why};

const HISTORY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// A job, service, node, server, allocation id, finding id or ip:port. Without one, every incident
    target: Option<String>,
    /// How long to wait for suspected findings to be confirmed or to clear
    #[arg(long, default_value = "0s", value_name = "TIME", value_parser = crate::cluster::span_argument)]
    settle: Duration,
    /// How long to listen to agents' logs while those may yet show a cause
    #[arg(long, default_value = "35s", value_name = "TIME", value_parser = crate::cluster::span_argument)]
    listen: Duration,
    /// Answer for the last moment of a capture, a recording or a `nomad operator debug` bundle
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

/// Once the evidence about every incident has been read.
pub async fn observe_incidents(session: &mut Session, settle: Duration, listen: Duration) -> Result<Arc<Observation>> {
    observe(session, settle).await;
    listening::for_a_cause(session, listen, Answer::of_incidents).await
}

/// Once the evidence about one target has been read.
pub async fn observe_target(
    session: &mut Session,
    typed: &str,
    settle: Duration,
    listen: Duration,
) -> Result<(Arc<Observation>, TargetRef)> {
    ask_about_jobs(session, &[typed.into()]).await;
    let mut observation = if settle.is_zero() { session.first_read().await } else { observe(session, settle).await };
    let target = find_target(&observation, typed).map_err(anyhow::Error::msg)?;
    observation = read_evidence(session, observation, &target).await;
    observation = await_spreading(session, observation, &target).await;
    observation = examine(session, observation, &target).await;
    let in_trouble = |now: &Observation| {
        Vec::from_iter(Answer::about(now, &target.0, &target.1).filter(|own| own.health != TargetHealth::Healthy))
    };
    if !in_trouble(&observation).is_empty() || matches!(target.1, ObjectRef::Site | ObjectRef::Server(_)) {
        observation = listening::for_a_cause(session, listen, in_trouble).await?;
    }
    // Whoever asks about something healthy was likely paged about trouble that has passed.
    if !observation.knows_earlier && in_trouble(&observation).is_empty() {
        let _ = tokio::time::timeout(HISTORY_TIMEOUT, session.history().run(Lookback::BRIEF)).await;
        observation = session.latest();
    }
    Ok((observation, target))
}

pub async fn run(Options { target, settle, listen, from, output }: Options, settings: Settings) -> Result<ExitCode> {
    let (observation, target) = if from.is_empty() {
        let mut session = Session::start(settings, &Depth::Verdicts)?;
        match target {
            Some(typed) => observe_target(&mut session, &typed, settle, listen).await?,
            None => return every_incident(&*observe_incidents(&mut session, settle, listen).await?, output),
        }
    } else {
        let last = super::inputs::last_moment(&from, &settings, target.as_slice())?;
        let Some(typed) = target else { return every_incident(&last, output) };
        let target = find_target(&last, &typed).map_err(anyhow::Error::msg)?;
        (Arc::new(last), target)
    };
    let answer = Answer::about(&observation, &target.0, &target.1).context("that finding has just cleared")?;
    print(&match output {
        Format::Text => why::text(&answer, &observation),
        Format::Json => serde_json::to_string_pretty(&why::json(&answer, &observation))?,
    })?;
    // A job is only degraded while one of its groups is down, but `check` calls that critical.
    let own = answer.chain.findings.first().filter(|_| answer.health == TargetHealth::Degraded);
    let is_critical = own.is_some_and(|each| each.is_confirmed() && each.signal.severity == Severity::Critical);
    leave_to_exit(observation);
    Ok(exit_code(if is_critical { TargetHealth::Down } else { answer.health }))
}

/// With the worst health among them.
pub fn incidents(observation: &Observation) -> (Vec<Answer>, TargetHealth) {
    let answers = Answer::of_incidents(observation);
    let unseen = if observation.has_looked() { TargetHealth::Healthy } else { TargetHealth::Unknown };
    let health = answers.iter().map(|answer| answer.health).fold(unseen, Ord::max);
    (answers, health)
}

fn every_incident(observation: &Observation, output: Format) -> Result<ExitCode> {
    let (answers, health) = incidents(observation);
    print(&match output {
        Format::Text => why::text_of_incidents(&answers, health, observation),
        Format::Json => serde_json::to_string_pretty(&why::json_of_incidents(&answers, health, observation))?,
    })?;
    Ok(exit_code(health))
}

fn exit_code(health: TargetHealth) -> ExitCode {
    ExitCode::from(match health {
        TargetHealth::Healthy => Status::Ok,
        TargetHealth::Degraded => Status::Warning,
        TargetHealth::Down => Status::Critical,
        TargetHealth::Unknown => Status::Unknown,
    } as u8)
}
