//! Opens what `replay` and `--from` are given.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::config::Settings;
use crate::import;
use crate::import::{AgentLogs, LogReport};
use crate::recording::Recording;

/// Several recordings are played in the order of their times.
pub fn open(paths: &[PathBuf], settings: &Settings) -> Result<(Option<Recording>, Option<LogReport>)> {
    let (mut recordings, mut logs) = (Vec::new(), AgentLogs::default());
    for path in paths {
        recordings.extend(import::open(path, &settings.tunings, &mut logs)?);
    }
    Ok((recordings.into_iter().reduce(Recording::then), logs.report(&settings.tunings)))
}

pub fn recording(paths: &[PathBuf], settings: &Settings) -> Result<Recording> {
    open(paths, settings)?.0.context("an agent's log holds no state to show; `nomadscope report --from` reads it")
}
