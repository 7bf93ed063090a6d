//! `explain`: the rules, from their own prose.

use anyhow::{Context, Result};

use crate::cli::output::print;
use crate::config::nearest;
use crate::report::catalogue;
use crate::rules;
use crate::rules::RULES;

#[derive(clap::Args)]
pub struct Options {
    /// A rule's name, such as service-missing
    rule: Option<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let Some(typed) = &options.rule else { return print(&catalogue::index()).map(drop) };
    let rule = rules::named(&typed.trim().to_lowercase().replace(['_', ' '], "-")).with_context(|| {
        let hint = nearest(typed, RULES.iter().map(|rule| &*rule.id));
        format!("no rule is named {typed:?}{hint}; `nomadscope explain` lists them")
    })?;
    print(&catalogue::entry(rule)).map(drop)
}
