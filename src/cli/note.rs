//! `note`: the dashboard's `i`, for scripts.

use crate::cli::prelude::*;

#[derive(clap::Args)]
pub struct Options {
    /// The id of an incident or a finding; or a job or a node
    target: String,
    /// Up to 1,000 bytes
    #[arg(required = true)]
    text: Vec<String>,
}

pub async fn run(Options { target, text }: Options, settings: Settings) -> Result<()> {
    let text = text.join(" ");
    ensure!((1..=LONGEST_NOTE).contains(&text.trim().len()), "a note has between 1 and {LONGEST_NOTE} bytes");
    let mut session = Session::start(settings, &Depth::Verdicts)?;
    let (site, object) = subject(&*session.first_read().await, &target)?;
    let entry = session.runner.entry_about(&site, &object, EntryKind::Note, &text);
    let entry = entry.with_context(|| format!("{target} is no incident, finding, job or node"))?;
    print(&format!("the note is {}", session.runner.enter_and_tell(&entry).await)).map(drop)
}

/// An incident goes by its cause.
pub fn subject(observation: &Observation, typed: &str) -> Result<TargetRef> {
    match observation.incident(&super::parse::finding_id(typed)).and_then(|incident| incident.findings.first()) {
        Some(first) => Ok((first.finding.site.clone(), ObjectRef::Finding(first.finding.id.clone()))),
        None => find_target(observation, typed).map_err(anyhow::Error::msg),
    }
}
