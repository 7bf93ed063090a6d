//! `report`: an incident report in Markdown.

use crate::cli::prelude::*;
use crate::client::guard::Audit;
use crate::report::{markdown, with_actions};

const MOST_SESSIONS: usize = 50;

#[derive(clap::Args)]
pub struct Options {
    /// Captures, recordings, a `nomad operator debug` bundle, or agent logs as files, folders or archives, in place of the live cluster
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
    /// Which server wrote a log file, or those in a folder, where neither the lines nor the name tell
    #[arg(long, value_name = "SERVER=PATH", requires = "from", value_parser = server_and_path)]
    log_of: Vec<(Text, PathBuf)>,
    /// Also what began and ended in this time, from the recorders in the cluster and the recordings on this machine
    #[arg(long, value_name = "TIME", conflicts_with = "from", value_parser = crate::cluster::span_argument)]
    since: Option<Duration>,
    #[command(flatten)]
    settle: super::check::Settle,
}

fn server_and_path(typed: &str) -> Result<(Text, PathBuf), &'static str> {
    let parts = typed.split_once('=').filter(|(server, path)| !server.is_empty() && !path.is_empty());
    parts.map(|(server, path)| (server.into(), path.into())).ok_or("write it as SERVER=PATH")
}

pub async fn run(Options { from, log_of, since, settle }: Options, settings: Settings) -> Result<()> {
    if !from.is_empty() {
        let (inputs, log_report) = super::inputs::open(&from, log_of, &settings)?;
        let last = super::inputs::last_moment_of(inputs, &settings, &Depth::History, &[])?;
        return print(&markdown::report(last.as_ref(), log_report.as_ref())).map(drop);
    }
    let mut session = Session::start(settings, &Depth::History)?;
    settle.observe(&mut session).await;
    let period = match since {
        Some(span) => Some(period(&session, span).await),
        None => None,
    };
    let mut observation = Observation::clone(&session.latest());
    match session.runner.audit.as_ref().map(Audit::recent) {
        Some(Ok((records, _))) => observation = with_actions(&observation, &records),
        Some(Err(error)) => remark(&format!("the audit log cannot be read, so actions are left out: {error}")),
        None => {}
    }
    print(&match period {
        Some(period) => markdown::report_of_period(&observation, &period),
        None => markdown::report(Some(&observation), None),
    })
    .map(drop)
}

async fn period(session: &Session, span: Duration) -> markdown::Period {
    let (history, problems) = session.history().run(Lookback { span, sessions: MOST_SESSIONS }).await;
    let live = session.latest();
    let since = live.now - span;
    let gaps = live.sites().map(|(_, site)| (site.id.clone(), history.long_gaps(&site.id, since, live.began)));
    markdown::Period { since, gaps: gaps.collect(), problems }
}
