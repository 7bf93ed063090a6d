//! `report`: an incident report in Markdown.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::cli::session::Session;
use crate::cli::{print, remark};
use crate::config::Settings;
use crate::engine::Snapshot;
use crate::feed::Depth;
use crate::guard::{Audit, Record};
use crate::model::{Severity, SiteId, Time};
use crate::report::markdown;
use crate::state::{Moment, Topic};

/// How far back a live report takes actions from the audit log.
const ACTIONS_OF: Duration = Duration::from_hours(24);

#[derive(clap::Args)]
pub struct Options {
    /// Recordings, a `nomad operator debug` bundle or agent logs, in place of the live cluster
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
    #[command(flatten)]
    look: super::check::Look,
}

pub async fn run(Options { from, look }: Options, settings: Settings) -> Result<()> {
    if !from.is_empty() {
        let (tape, story) = super::evidence::open(&from, &settings)?;
        return print(&markdown::report(tape.map(|tape| tape.last_moment()).as_ref(), story.as_ref())).map(drop);
    }
    let mut session = Session::start(settings, Depth::History)?;
    let mut snapshot = Snapshot::clone(&*look.take(&mut session).await);
    match session.operator.audit.as_ref().map(Audit::recent) {
        Some(Ok((records, _))) => records.iter().for_each(|record| add_action(&mut snapshot, record)),
        Some(Err(error)) => remark(&format!("the audit log cannot be read, so actions are left out: {error}")),
        None => {}
    }
    print(&markdown::report(Some(&snapshot), None)).map(drop)
}

fn add_action(snapshot: &mut Snapshot, record: &Record) {
    let is_there = |id: &&SiteId| {
        (&id.cluster, &id.name) == (&record.cluster, &record.region) && record.provider == id.provider.program()
    };
    let site = snapshot.sites().map(|(_, site)| &site.id).find(is_there).cloned();
    if let Some((site, at)) = site.zip(Time::parse(&record.at).filter(|at| snapshot.now.since(*at) < ACTIONS_OF)) {
        let (outcome, detail) =
            (record.outcome.as_deref().unwrap_or("no outcome recorded"), record.detail.as_deref().unwrap_or_default());
        let text = format!("{outcome}: {} by {}; {detail}", record.action, record.who);
        snapshot.timeline.add(&site, &Moment::new(at, Topic::Action, Severity::Info, text, None));
    }
}
