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

pub async fn run(Options { target, settle, listen, from, output }: Options, settings: Settings) -> Result<ExitCode> {
    let (mut session, mut observation) = if from.is_empty() {
        let mut session = Session::start(settings, &Depth::Verdicts)?;
        if target.is_some() {
            ask_about_jobs(&mut session, target.as_slice()).await;
        }
        let first = if target.is_some() && settle.is_zero() {
            session.first_read().await
        } else {
            observe(&mut session, settle).await
        };
        (Some(session), first)
    } else {
        (None, Arc::new(super::inputs::last_moment(&from, &settings, target.as_slice())?))
    };
    let Some(typed) = target else {
        if let Some(session) = &mut session {
            observation = listening::for_a_cause(session, listen, Answer::of_incidents).await?;
        }
        return every_incident(&observation, output);
    };
    let target = find_target(&observation, &typed).map_err(anyhow::Error::msg)?;
    if let Some(session) = &mut session {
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
        if Answer::about(&observation, &target.0, &target.1)
            .is_some_and(|answer| answer.health == TargetHealth::Healthy)
        {
            let _ = tokio::time::timeout(HISTORY_TIMEOUT, session.history().run(Lookback::BRIEF)).await;
            observation = session.latest();
        }
    }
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

fn every_incident(observation: &Observation, output: Format) -> Result<ExitCode> {
    let answers = Answer::of_incidents(observation);
    let unseen = if observation.has_looked() { TargetHealth::Healthy } else { TargetHealth::Unknown };
    let health = answers.iter().map(|answer| answer.health).fold(unseen, Ord::max);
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
