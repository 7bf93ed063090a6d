//! From flags and variables to values.

use crate::cli::prelude::*;
use crate::config;
use crate::diagnosis::rules::{REMOVED, RULES};
use crate::ui::keymap::{Keymap, remappable_names};

fn rule_names() -> Vec<&'static str> {
    RULES.iter().map(|rule| &*rule.id).chain(REMOVED).collect()
}

pub fn settings(flags: Flags, environment: &Environment) -> Result<Settings> {
    let settings = config::resolve(flags, environment, &rule_names())?;
    // A mistake in the keys should show now, and not first when someone is paged.
    Keymap::new(&settings.keys).map_err(|why| anyhow::anyhow!("in the config file, {why}"))?;
    Ok(settings)
}

pub fn config_schema() -> serde_json::Value {
    config::schema(&[rule_names(), vec![EVERY_RULE]].concat(), &remappable_names().collect::<Vec<_>>())
}

/// `check` prints an id in brackets, and people paste it with them.
pub fn finding_id(typed: &str) -> Text {
    typed.trim().trim_matches(['[', ']']).to_lowercase().into()
}
