//! From flags and variables to values.

use crate::cli::prelude::*;
use crate::config;
use crate::diagnosis::rules::{REMOVED, RULES};

pub fn settings(flags: Flags, environment: &Environment) -> Result<Settings> {
    let rules: Vec<_> = RULES.iter().map(|rule| &*rule.id).chain(REMOVED).collect();
    Ok(config::resolve(flags, environment, &rules)?)
}

/// `check` prints an id in brackets, and people paste it with them.
pub fn finding_id(typed: &str) -> Text {
    typed.trim().trim_matches(['[', ']']).to_lowercase().into()
}
