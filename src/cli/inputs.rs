//! Opens what `replay` and `--from` are given.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use crate::config::Settings;
use crate::import;
use crate::import::{AgentLogs, LogReport};
use crate::model::Text;
use crate::recording::Recording;

/// Several recordings are played in the order of their times.
pub fn open(
    paths: &[PathBuf],
    named: Vec<(Text, PathBuf)>,
    settings: &Settings,
) -> Result<(Option<Recording>, Option<LogReport>)> {
    let (mut recordings, mut logs) = (Vec::new(), AgentLogs::default());
    if let Some((_, stray)) =
        named.iter().find(|(_, own)| !paths.iter().any(|path| path.starts_with(own) || own.starts_with(path)))
    {
        bail!("--log-of names {}, which is not among the paths after --from", stray.display());
    }
    logs.named = named;
    for path in paths {
        recordings.extend(import::open(path, &settings.tunings, &mut logs)?);
    }
    ensure!(!recordings.is_empty() || logs.lines() > 0, "there is nothing to read: each file is empty");
    Ok((recordings.into_iter().reduce(Recording::then), logs.report(&settings.tunings)))
}

pub fn recording(paths: &[PathBuf], settings: &Settings) -> Result<Recording> {
    open(paths, Vec::new(), settings)?
        .0
        .context("an agent's log holds no state to show; `nomadscope report --from` reads it")
}
