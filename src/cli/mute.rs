//! `mute`: the dashboard's `m`, for scripts.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::cli::output::print;
use crate::cli::runtime::process::remark;
use crate::cli::runtime::session::Session;
use crate::client::feed::clock::wall_clock;
use crate::client::feed::site_feed::Depth;
use crate::cluster::{Text, seconds};
use crate::config::{Settings, nearest};

#[derive(clap::Args)]
pub struct Options {
    /// A finding's id, from `check`, `watch` or the dashboard
    finding_id: String,
    /// For how long, such as 2h or 1d; 0 ends a mute
    #[arg(long = "for", value_name = "TIME", value_parser = crate::cluster::span_argument)]
    length: Duration,
    /// The reason, shown to whoever sees the mute
    #[arg(long, value_name = "TEXT", default_value = "")]
    reason: String,
}

/// How long the cluster gets to show that it has the finding.
const LOOKUP_TIMEOUT: Duration = seconds(15);

pub async fn run(Options { finding_id, length, reason }: Options, settings: Settings) -> Result<()> {
    let mut id = super::parse::finding_id(&finding_id);
    if (4..8).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        id = Session::start(settings.clone(), &Depth::Verdicts)?
            .until(LOOKUP_TIMEOUT, |now| now.synced)
            .await
            .finding_id(&id);
    }
    ensure!(
        id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "{id:?} is not a finding's id, which looks like 3fa2c1d9"
    );
    ensure!(length.is_zero() || !reason.trim().is_empty(), "say why, with --reason");
    let file = crate::cli::runtime::session::mute_file(&settings)
        .context("there is no state directory; set XDG_STATE_HOME")?;
    let mutes = file.set(&id, length, reason.trim(), wall_clock())?;
    let until = mutes.iter().find(|mute| mute.finding == id).map(|mute| mute.until);
    let Some(until) = until else { return print(&format!("{id} is not muted")).map(drop) };
    print(&format!("{id} is muted until {until}"))?;
    if let Some(warning) = warning_about(&id, settings).await {
        remark(&warning);
    }
    Ok(())
}

/// The mute is stored either way: the finding may come later, or be one that only a running console has seen.
async fn warning_about(id: &Text, settings: Settings) -> Option<String> {
    let observation = match Session::start(settings, &Depth::Verdicts) {
        Ok(mut session) => session.until(LOOKUP_TIMEOUT, |observation| observation.synced).await,
        Err(_) => Arc::default(),
    };
    if observation.finding(id).is_some() {
        return None;
    }
    let hint = nearest(id, observation.all_findings().map(|finding| &*finding.id));
    Some(if observation.sees_everything() {
        format!("warning: no finding has the id {id} now{hint}; the mute is kept in case one appears")
    } else {
        format!("the cluster could not be read in full, so the id {id} was not checked{hint}")
    })
}
