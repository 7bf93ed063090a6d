//! `report`: an incident report in Markdown.

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::output::print;
use crate::config::Settings;
use crate::engine::Observation;
use crate::feed::site_feed::Depth;
use crate::guard::Audit;
use crate::model::Text;
use crate::report::{markdown, with_actions};
use crate::runtime::process::remark;
use crate::runtime::session::Session;

#[derive(clap::Args)]
pub struct Options {
    /// Recordings, a `nomad operator debug` bundle, or agent logs as files, folders or archives, in place of the live cluster
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
    /// Which server wrote a log file, or those in a folder, where neither the lines nor the name tell
    #[arg(long, value_name = "SERVER=PATH", requires = "from", value_parser = server_and_path)]
    log_of: Vec<(Text, PathBuf)>,
    #[command(flatten)]
    settle: super::check::Settle,
}

fn server_and_path(typed: &str) -> Result<(Text, PathBuf), &'static str> {
    let parts = typed.split_once('=').filter(|(server, path)| !server.is_empty() && !path.is_empty());
    parts.map(|(server, path)| (server.into(), path.into())).ok_or("write it as SERVER=PATH")
}

pub async fn run(Options { from, log_of, settle }: Options, settings: Settings) -> Result<()> {
    if !from.is_empty() {
        let (recording, log_report) = super::inputs::open(&from, log_of, &settings)?;
        return print(&markdown::report(
            recording.map(|recording| recording.last_moment()).as_ref(),
            log_report.as_ref(),
        ))
        .map(drop);
    }
    let mut session = Session::start(settings, Depth::History)?;
    let mut observation = Observation::clone(&*settle.observe(&mut session).await);
    match session.runner.audit.as_ref().map(Audit::recent) {
        Some(Ok((records, _))) => observation = with_actions(&observation, &records),
        Some(Err(error)) => remark(&format!("the audit log cannot be read, so actions are left out: {error}")),
        None => {}
    }
    print(&markdown::report(Some(&observation), None)).map(drop)
}
