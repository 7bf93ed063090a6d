//! `check`: one look, with a monitoring plugin's exit codes.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::session::Session;
use super::{Format, print, span};
use crate::config::Settings;
use crate::engine::Snapshot;
use crate::feed::Depth;
use crate::model::Text;
use crate::report::{self, Status};

pub const UNKNOWN: u8 = Status::Unknown as u8;

#[derive(clap::Args)]
pub struct Options {
    /// How long to wait for the first suspicions to be confirmed or to clear
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = span)]
    settle: Duration,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub async fn run(options: Options, settings: Settings) -> Result<ExitCode> {
    let mut session = Session::start(settings, Depth::Verdicts)?;
    let first = session.first_look().await;
    let suspects: Vec<Text> = suspicions(&first).cloned().collect();
    let settled = |snapshot: &Snapshot| !suspicions(snapshot).any(|id| suspects.contains(id));
    let last = if suspects.is_empty() || options.settle.is_zero() {
        first
    } else {
        session.until(options.settle, settled).await
    };
    print(&match options.output {
        Format::Text => report::text::look(&last),
        Format::Json => serde_json::to_string_pretty(&report::json::look(&last))?,
    })?;
    Ok(ExitCode::from(Status::of(&last) as u8))
}

fn suspicions(snapshot: &Snapshot) -> impl Iterator<Item = &Text> {
    snapshot.all_findings().filter(|finding| !finding.is_confirmed()).map(|finding| &finding.id)
}
