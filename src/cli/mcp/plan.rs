//! An action's plan, and the command with which a person confirms it.

use std::path::Path;

use clap::Parser;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cli::act::ChosenAction;
use crate::cli::prelude::*;
use crate::cli::resync::ChosenRepair;
use crate::report::plan;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlannedCommand {
    /// A `nomadscope act` or `nomadscope resync` command, as check and why give it. `act --help` lists the actions
    command: String,
}

/// It has no flag for an address, a token or a confirmation.
#[derive(Parser)]
#[command(name = "nomadscope")]
struct Line {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    scope: Scope,
    /// Every plan is one
    #[arg(long, global = true)]
    dry_run: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    Act {
        #[command(subcommand)]
        action: ChosenAction,
    },
    Resync(ChosenRepair),
}

#[derive(clap::Args)]
struct Scope {
    #[arg(long, global = true)]
    cluster: Option<String>,
    #[arg(long, global = true)]
    region: Option<String>,
    #[arg(long, global = true)]
    namespace: Option<String>,
    #[arg(long, global = true)]
    consul_datacenter: Option<String>,
}

impl Scope {
    /// It never widens what the server was started to watch.
    fn narrow(&self, mut settings: Settings) -> Result<Settings> {
        let choose = |watched: &mut Option<Text>, typed: &Option<String>| match (&*watched, typed) {
            (Some(only), Some(typed)) if *only != typed.as_str() => bail!("only {only} is watched, and not {typed}"),
            (None, Some(typed)) if typed != "*" => {
                *watched = Some(Text::new(typed));
                Ok(())
            }
            _ => Ok(()),
        };
        settings.clusters.retain(|cluster| self.cluster.as_ref().is_none_or(|name| cluster.name == name.as_str()));
        ensure!(!settings.clusters.is_empty(), "no cluster of that name is watched");
        for cluster in &mut settings.clusters {
            if let Some(nomad) = &mut cluster.nomad {
                choose(&mut nomad.site, &self.region)?;
                choose(&mut nomad.namespace, &self.namespace)?;
            }
            if let Some(consul) = &mut cluster.consul {
                choose(&mut consul.site, &self.consul_datacenter)?;
            }
        }
        Ok(settings)
    }

    /// The person's shell may point elsewhere, so the command says all that this server's settings did.
    fn missing_flags(&self, settings: &Settings, site: &SiteId) -> Vec<String> {
        let Some(cluster) = settings.clusters.iter().find(|own| own.name == site.cluster) else { return Vec::new() };
        let (nomad, consul) = (cluster.nomad.as_ref(), cluster.consul.as_ref());
        let is_named = cluster.name != UNNAMED_CLUSTER;
        let address = |own: &crate::config::Connection| Some(own.addresses.first()?.to_string().into());
        let in_site = |provider| (site.provider == provider).then(|| site.name.clone());
        let flags: [(&str, bool, Option<Text>); 6] = [
            ("cluster", is_named && self.cluster.is_none(), Some(cluster.name.clone())),
            ("address", !is_named, nomad.and_then(address)),
            ("consul-address", !is_named, consul.and_then(address)),
            ("region", self.region.is_none(), in_site(Provider::Nomad)),
            ("consul-datacenter", self.consul_datacenter.is_none(), in_site(Provider::Consul)),
            ("namespace", self.namespace.is_none(), nomad.and_then(|own| own.namespace.clone())),
        ];
        let missing = flags.into_iter().filter(|(_, is_missing, _)| *is_missing);
        missing.filter_map(|(flag, _, value)| Some(format!("--{flag}={}", value?))).collect()
    }
}

impl PlannedCommand {
    /// In a session of its own, which watches just what the person's command will.
    pub async fn plan(self, settings: Settings, config: Option<&Path>) -> Result<Value> {
        let mut words = shlex::split(&self.command).context("a quote in the command is not closed")?;
        words.drain(..usize::from(words.first().is_some_and(|first| first == "nomadscope")));
        let line = match Line::try_parse_from(["nomadscope".to_owned()].iter().chain(&words)) {
            Ok(line) => line,
            Err(error) if error.use_stderr() => bail!(error),
            Err(help) => return Ok(json!({"help": help.to_string()})),
        };
        let settings = line.scope.narrow(settings)?;
        let proposal = match &line.command {
            Command::Act { action } => {
                ensure!(!action.names_a_file(), "this reads a file, so a person has to run it with --dry-run");
                let (session, intents) = action.intents(settings.clone()).await?;
                session.runner.propose(intents).await?
            }
            Command::Resync(repair) => {
                repair.plan(&mut Session::start(settings.clone(), &Depth::Verdicts)?).await?.proposal
            }
        };
        let (plan, mut flags) = (proposal.plan, Vec::new());
        flags.extend(config.map(std::path::absolute).transpose()?.map(|path| format!("--config={}", path.display())));
        flags.extend(plan.steps.first().into_iter().flat_map(|step| line.scope.missing_flags(&settings, &step.site)));
        flags.push(format!("--confirm={}", plan.target()));
        words.retain(|word| word != "--dry-run");
        let verbatim = words.split_off(words.iter().position(|word| word == "--").unwrap_or(words.len()));
        let command = plan.refusal().is_none().then(|| pasteable(&[words, flags, verbatim].concat()));
        Ok(json!({"plan": plan::json(&plan, &[]), "command_for_a_person": command}))
    }
}
