//! `mute`: the dashboard's `m`, for scripts.

use crate::cli::prelude::*;
use crate::client::feed::clock::wall_clock;
use crate::config::nearest;

#[derive(clap::Args)]
pub struct Options {
    /// The id of an incident or a finding, from `check`, `watch` or the dashboard; or a job or a node
    target: String,
    /// For how long, such as 2h or 1d; 0 ends a mute
    #[arg(long = "for", value_name = "TIME", value_parser = crate::cluster::span_argument)]
    length: Duration,
    /// The reason, shown to whoever sees the mute
    #[arg(long, value_name = "TEXT", default_value = "")]
    reason: String,
}

/// How long the cluster gets to show that it has the finding.
const LOOKUP_TIMEOUT: Duration = seconds(15);

pub async fn run(Options { target, length, reason }: Options, settings: Settings) -> Result<()> {
    ensure!(length.is_zero() || !reason.trim().is_empty(), "say why, with --reason");
    let file = crate::cli::runtime::session::mute_file(&settings)
        .context("there is no state directory; set XDG_STATE_HOME")?;
    let mut session = Session::start(settings, &Depth::Verdicts).ok();
    let observation = match &mut session {
        Some(session) => session.until(LOOKUP_TIMEOUT, |observation| observation.synced).await,
        None => Arc::default(),
    };
    let (name, ids) = resolve(&observation, &target)?;
    let mutes = file.set(&ids, length, reason.trim(), wall_clock())?;
    if let Some((Session { runner, .. }, (site, object))) =
        session.as_ref().zip(super::note::subject(&observation, &target).ok())
        && let Some(entry) = runner.entry_of_mute(&site, &object, length, &reason)
        && let Err(problem) = runner.enter(&entry).await
    {
        remark(&format!("the mute is {problem}"));
    }
    match mutes.iter().find(|mute| ids.contains(&mute.finding)) {
        Some(mute) => print(&format!("{name} is muted until {}", mute.until)),
        None => print(&format!("{name} is not muted")),
    }
    .map(drop)
}

/// Its name, and the ids to store. A whole id is taken unseen: it may come later, or be one that only a running console knows.
fn resolve(observation: &Observation, typed: &str) -> Result<(String, Vec<Text>)> {
    let id = observation.finding_id(&super::parse::finding_id(typed));
    let is_whole_id = id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    if observation.finding(&id).is_some() {
        return Ok((id.to_string(), vec![id]));
    }
    if let Some(incident) = observation.incident(&id) {
        return Ok((format!("the incident {id}"), incident.ids().cloned().chain(is_whole_id.then_some(id)).collect()));
    }
    match find_target(observation, typed) {
        Ok((site, object)) => {
            let id =
                mute_id(&site, &object).with_context(|| format!("{typed} is no incident, finding, job or node"))?;
            Ok((typed.to_owned(), vec![id]))
        }
        Err(_) if is_whole_id => {
            let hint = nearest(&id, observation.all_findings().map(|finding| &*finding.id));
            remark(&if observation.sees_everything() {
                format!("warning: no finding has the id {id} now{hint}; the mute is kept in case one appears")
            } else {
                format!("the cluster could not be read in full, so the id {id} was not checked{hint}")
            });
            Ok((id.to_string(), vec![id]))
        }
        Err(why) => anyhow::bail!("{why}; the id of an incident or a finding looks like 3fa2c1d9"),
    }
}
