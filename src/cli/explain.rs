//! `explain`: the rules, from their own prose.

use crate::cli::prelude::*;
use crate::config::nearest;
use crate::diagnosis::rules::{self, RULES};
use crate::report::{catalogue, text};

#[derive(clap::Args)]
pub struct Options {
    /// A rule's name, such as service-missing, or a finding's id
    rule: Option<String>,
}

/// `settings` is called only for a finding, so that the rules can be read with a broken config file.
pub async fn run(options: &Options, settings: impl FnOnce() -> Result<Settings>) -> Result<()> {
    let Some(typed) = &options.rule else { return print(&catalogue::index()).map(drop) };
    let id = super::parse::finding_id(typed);
    if (4..=8).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return of_finding(&id, settings()?).await;
    }
    let rule = rules::named(&typed.trim().to_lowercase().replace(['_', ' '], "-")).with_context(|| {
        let hint = nearest(typed, RULES.iter().map(|rule| &*rule.id));
        format!("no rule is named {typed:?}{hint}; `nomadscope explain` lists them")
    })?;
    print(&catalogue::entry(rule)).map(drop)
}

async fn of_finding(id: &crate::cluster::Text, settings: Settings) -> Result<()> {
    let observation = Session::start(settings, &Depth::Verdicts)?.first_read().await;
    let finding = observation.finding(&observation.finding_id(id)).with_context(|| observation.no_such_finding(id))?;
    let rule = rules::named(&finding.rule).map(catalogue::entry).unwrap_or_default();
    print(&format!("{}\n\n{rule}", text::finding(finding, &observation))).map(drop)
}
