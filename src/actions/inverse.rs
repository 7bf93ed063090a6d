//! Turns the arguments of `act` that undo an action into a command to paste, or into intents.

use super::ops::DEFINITIONS;
use super::{ActionRunner, Finder, Intent, Refusal, Report, Result};
use crate::cluster::{Provider, SiteId, Text, UNNAMED_CLUSTER, quoted};

/// `None` with no arguments.
pub fn inverse_command(site: &SiteId, arguments: &[Text]) -> Option<String> {
    let flag = if site.provider == Provider::Nomad { "region" } else { "consul-datacenter" };
    let cluster = (site.cluster != UNNAMED_CLUSTER).then(|| format!("--cluster={}", quoted(&site.cluster)));
    let word = |argument: &Text| match argument
        .split_once('=')
        .filter(|(flag, _)| matches!(*flag, "--group" | "--instance"))
    {
        Some((flag, value)) => format!("{flag}={}", quoted(value)),
        None => quoted(argument).into_owned(),
    };
    let words: Vec<String> =
        arguments.iter().map(word).chain(cluster).chain([format!("--{flag}={}", quoted(&site.name))]).collect();
    (!arguments.is_empty()).then(|| format!("nomadscope act {}", words.join(" ")))
}

impl ActionRunner {
    pub fn undoing(&self, report: &Report) -> Result<Vec<Intent>> {
        report
            .aftermath
            .undo
            .clone()
            .map_or_else(|| self.inverse_intents(&report.intent.site, &report.inverse), |undo| Ok(vec![undo]))
    }

    pub fn inverse_intents(&self, site: &SiteId, arguments: &[Text]) -> Result<Vec<Intent>> {
        let mut lines = DEFINITIONS.iter().filter_map(|definition| definition.command.as_ref());
        let line = arguments.first().and_then(|name| lines.find(|line| (line.has_subcommand)(name)));
        let line = line.ok_or_else(|| Refusal("that has no plain inverse".into()))?;
        let parser = (line.declare)(clap::Command::new("act").no_binary_name(true));
        let matches = parser
            .try_get_matches_from(arguments.iter().map(|each| &**each))
            .map_err(|error| Refusal(error.kind().to_string()))?;
        (line.intents)(&matches, &Finder { runner: self, observation: &self.latest(), site: Some(site) })
    }
}
