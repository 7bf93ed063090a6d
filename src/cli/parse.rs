//! From flags and variables to values.

use std::time::Duration;

use anyhow::Result;

use crate::config;
use crate::config::{Environment, Flags, Settings};
use crate::model::parse_span;
use crate::rules::RULES;

pub fn settings(flags: Flags, environment: &Environment) -> Result<Settings> {
    let rules: Vec<_> = RULES.iter().map(|rule| &*rule.id).collect();
    Ok(config::resolve(flags, environment, &rules)?)
}

pub fn span(text: &str) -> Result<Duration, String> {
    parse_span(text).ok_or_else(|| "write a time with its unit, such as 90s or 2m".into())
}
