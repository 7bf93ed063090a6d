//! `mute`: the dashboard's `m`, for scripts.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::cli::{print, span};
use crate::config::Settings;
use crate::feed::now;
use crate::model::Text;

#[derive(clap::Args)]
pub struct Options {
    /// A finding's id, from `check`, `watch` or the dashboard
    finding_id: String,
    /// For how long, such as 2h; 0 ends a mute
    #[arg(long = "for", value_name = "TIME", value_parser = span)]
    length: Duration,
    /// Why, for whoever sees it next
    #[arg(long, value_name = "TEXT", default_value = "")]
    reason: String,
}

pub fn run(Options { finding_id, length, reason }: Options, settings: &Settings) -> Result<()> {
    let id = Text::from(finding_id.trim().trim_matches(['[', ']']).to_lowercase());
    ensure!(
        id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "{id:?} is not a finding's id, which looks like 3fa2c1d9"
    );
    ensure!(length.is_zero() || !reason.trim().is_empty(), "say why, with --reason");
    let file = super::session::mute_file(settings).context("there is no state folder; set XDG_STATE_HOME")?;
    let mutes = file.set(&id, length, reason.trim(), now())?;
    let until = mutes.iter().find(|mute| mute.finding == id).map(|mute| mute.until);
    print(&until.map_or(format!("{id} is not muted"), |until| {
        format!("{id} is muted until {until}, if there is such a finding; the cluster was not asked")
    }))
    .map(drop)
}
