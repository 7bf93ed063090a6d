//! `check`: runs once, with a monitoring plugin's exit codes.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::cli::output::{Format, print};
use crate::config::Settings;
use crate::engine::Observation;
use crate::feed::site_feed::Depth;
use crate::model::Text;
use crate::report;
use crate::report::Status;
use crate::runtime::session::Session;

pub const UNKNOWN: u8 = Status::Unknown as u8;
/// A node that does not answer is given up on sooner than this.
pub const EVIDENCE_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    settle: Settle,
    /// Report the last moment of a recording or a `nomad operator debug` bundle
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(clap::Args)]
pub struct Settle {
    /// How long to wait for suspected findings to be confirmed or to clear
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = crate::model::span_argument)]
    settle: Duration,
}

impl Settle {
    pub async fn observe(&self, session: &mut Session) -> Arc<Observation> {
        observe(session, self.settle).await
    }
}

/// The first read, once its suspicions have ended or `settle` has passed.
pub async fn observe(session: &mut Session, settle: Duration) -> Arc<Observation> {
    let first = session.first_read().await;
    let suspects: Vec<Text> = suspicions(&first).cloned().collect();
    if suspects.is_empty() || settle.is_zero() {
        return first;
    }
    session.until(settle, |observation| !suspicions(observation).any(|id| suspects.contains(id))).await;
    session.until(EVIDENCE_TIMEOUT, |observation| !observation.awaits_evidence).await
}

pub async fn run(Options { settle, from, output }: Options, settings: Settings) -> Result<ExitCode> {
    let last = if from.is_empty() {
        settle.observe(&mut Session::start(settings, Depth::Verdicts)?).await
    } else {
        Arc::new(super::inputs::recording(&from, &settings)?.last_moment())
    };
    print(&match output {
        Format::Text => report::text::status(&last),
        Format::Json => serde_json::to_string_pretty(&report::json::status(&last))?,
    })?;
    Ok(ExitCode::from(Status::of(&last) as u8))
}

fn suspicions(observation: &Observation) -> impl Iterator<Item = &Text> {
    observation.all_findings().filter(|finding| !finding.is_confirmed()).map(|finding| &finding.id)
}
