//! `report`: an incident report in Markdown.

use crate::cli::prelude::*;
use crate::cli::runtime::session::connect;
use crate::client::guard::Audit;
use crate::report::markdown::{History, Scope};
use crate::report::{markdown, with_actions};

const CHANGES_TIMEOUT: Duration = seconds(5);
const MOST_SESSIONS: usize = 50;

#[derive(clap::Args)]
pub struct Options {
    /// Only the incidents of this job, service, node or region, or the one with this id
    target: Option<String>,
    /// Captures, recordings, a `nomad operator debug` bundle, or agent logs as files, folders or archives, in place of the live cluster
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
    /// Which server wrote a log file, or those in a folder, where neither the lines nor the name tell
    #[arg(long, value_name = "SERVER=PATH", requires = "from", value_parser = server_and_path)]
    log_of: Vec<(Text, PathBuf)>,
    /// From when: 2h, 17:00 or 2026-01-05T17:00Z. Without --from it also reads the recorders in the cluster and the recordings on this machine
    #[arg(long, value_name = "TIME", value_parser = TypedMoment::parse)]
    since: Option<TypedMoment>,
    /// Leave out what began after this
    #[arg(long, value_name = "TIME", value_parser = TypedMoment::parse)]
    until: Option<TypedMoment>,
    /// Add every event, in order. A report from logs always has them
    #[arg(long)]
    timeline: bool,
    #[command(flatten)]
    settle: super::check::Settle,
}

fn server_and_path(typed: &str) -> Result<(Text, PathBuf), &'static str> {
    let parts = typed.split_once('=').filter(|(server, path)| !server.is_empty() && !path.is_empty());
    parts.map(|(server, path)| (server.into(), path.into())).ok_or("write it as SERVER=PATH")
}

impl Options {
    fn scope(&self, observation: &Observation) -> Result<Scope> {
        let [since, until] = [&self.since, &self.until].map(|typed| Some(typed.as_ref()?.seen_from(observation.now)));
        ensure!(until.is_none() || since <= until, "--since is after --until");
        let mut scope = Scope { since, until, has_timeline: self.timeline, ..Scope::default() };
        let Some(typed) = &self.target else { return Ok(scope) };
        scope.names.push(typed.trim().trim_matches(['[', ']']).into());
        // A job that was purged is still known to the incidents that it had.
        match find_target(observation, typed) {
            Ok((site, object)) => {
                scope.names.extend(Answer::about(observation, &site, &object).map(|own| match own.target.object {
                    Some(ObjectRef::Job(job)) => job.to_string().into(),
                    _ => own.target.name.into(),
                }));
            }
            Err(why) => ensure!(scope.has_incident(observation), why),
        }
        Ok(scope)
    }
}

pub async fn run(options: Options, settings: Settings) -> Result<()> {
    if !options.from.is_empty() {
        return from_files(options, settings).await;
    }
    let mut session = Session::start(settings, &Depth::History)?;
    let now = options.settle.observe(&mut session).await.now;
    let history = match &options.since {
        Some(since) => Some(history(&session, since.seen_from(now)).await),
        None => None,
    };
    let scope = Scope { history, ..options.scope(&session.latest())? };
    let latest = session.ask(Interest::in_reads(scope.reads(&session.latest())), CHANGES_TIMEOUT).await;
    let mut observation = session.with_journal(&latest).await;
    match session.runner.audit.as_ref().map(Audit::recent) {
        Some(Ok((records, _))) => observation = with_actions(&observation, &records),
        Some(Err(error)) => remark(&format!("the audit log cannot be read, so actions are left out: {error}")),
        None => {}
    }
    print(&markdown::report(Some(&observation), None, &scope)).map(drop)
}

async fn from_files(mut options: Options, mut settings: Settings) -> Result<()> {
    let (inputs, log_report) = super::inputs::open(&options.from, std::mem::take(&mut options.log_of), &settings)?;
    let Some(mut last) = super::inputs::last_moment_of(inputs, &settings, &Depth::History, &[])? else {
        ensure!(
            options.target.is_none() && options.since.is_none() && options.until.is_none(),
            "a report from logs alone takes no target, --since or --until; give it only the lines that matter"
        );
        return print(&markdown::report(None, log_report.as_ref(), &Scope::default())).map(drop);
    };
    // With no cluster to contact, this reads only the journal on this machine.
    settings.clusters.clear();
    last.journal = connect(&settings, tokio::sync::watch::channel(Arc::default()).1)?.0.sync_journal(false).await;
    print(&markdown::report(Some(&last), log_report.as_ref(), &options.scope(&last)?)).map(drop)
}

async fn history(session: &Session, since: Time) -> History {
    let span = session.latest().now.since(since);
    let (history, problems) = session.history().run(Lookback { span, sessions: MOST_SESSIONS }).await;
    let live = session.latest();
    let gaps = live.sites().map(|(_, site)| (site.id.clone(), history.long_gaps(&site.id, since, live.began)));
    History { gaps: gaps.collect(), problems }
}
