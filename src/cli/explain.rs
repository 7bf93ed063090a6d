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
    let observe = async || Ok(Session::start(settings()?, &Depth::Verdicts)?.first_read().await);
    print(&explanation(options.rule.as_deref(), observe).await?).map(drop)
}

/// Of a rule or a finding. Without either, the list of rules.
pub async fn explanation(
    typed: Option<&str>,
    observe: impl AsyncFnOnce() -> Result<Arc<Observation>>,
) -> Result<String> {
    let Some(typed) = typed else { return Ok(catalogue::index()) };
    let id = super::parse::finding_id(typed);
    if (4..=8).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        let observation = observe().await?;
        let finding = observation.finding(&observation.finding_id(&id));
        let finding = finding.with_context(|| observation.no_such_finding(&id))?;
        let rule = rules::named(&finding.rule).map(catalogue::entry).unwrap_or_default();
        return Ok(format!("{}\n\n{rule}", text::finding(finding, &observation)));
    }
    let rule = rules::named(&typed.trim().to_lowercase().replace(['_', ' '], "-")).with_context(|| {
        let hint = nearest(typed, RULES.iter().map(|rule| &*rule.id));
        format!("no rule is named {typed:?}{hint}; `nomadscope explain` lists them")
    })?;
    Ok(catalogue::entry(rule))
}
