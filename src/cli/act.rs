//! `act`: the dashboard's actions, for scripts. Each action's own file declares its subcommand.

use clap::ArgMatches;

use super::guarded::Guard;
use crate::actions::ops::DEFINITIONS;
use crate::actions::{CommandLine, Finder, Intent};
use crate::cli::prelude::*;

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    action: ChosenAction,
    #[command(flatten)]
    guard: Guard,
    /// Follow a rollout, a drain or the readers of a new value to the end: healthy, stalled or failed
    #[arg(long, global = true)]
    wait: bool,
}

/// The arguments as they were given, for the action that declared the subcommand.
pub struct ChosenAction(ArgMatches);

fn command_lines() -> impl Iterator<Item = &'static CommandLine> {
    DEFINITIONS.iter().filter_map(|definition| definition.command.as_ref())
}

impl clap::FromArgMatches for ChosenAction {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.clone_from(matches);
        Ok(())
    }
}

impl clap::Subcommand for ChosenAction {
    fn augment_subcommands(command: clap::Command) -> clap::Command {
        command_lines().fold(command, |command, line| (line.declare)(command))
    }

    fn augment_subcommands_for_update(command: clap::Command) -> clap::Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        command_lines().any(|line| (line.has_subcommand)(name))
    }
}

impl ChosenAction {
    /// With a session that watches all that the action reaches.
    pub async fn intents(&self, settings: Settings) -> Result<(Session, Vec<Intent>)> {
        let name = self.0.subcommand_name().unwrap_or_default();
        let line = command_lines().find(|line| (line.has_subcommand)(name)).context("name an action")?;
        let settings = if line.spans_namespaces { settings.in_all_namespaces() } else { settings };
        let mut session = Session::start(settings, &Depth::Verdicts)?;
        let observation = session.first_read().await;
        let intents =
            (line.intents)(&self.0, &Finder { runner: &session.runner, observation: &observation, site: None })?;
        Ok((session, intents))
    }

    pub fn names_a_file(&self) -> bool {
        let Some((_, own)) = self.0.subcommand() else { return false };
        own.ids().any(|id| matches!(own.try_get_one::<PathBuf>(id.as_str()), Ok(Some(_))))
    }
}

pub async fn run(Options { action, guard, wait }: Options, settings: Settings) -> Result<()> {
    let (session, mut intents) = action.intents(settings).await?;
    for intent in &mut intents {
        intent.is_followed = wait;
    }
    // Dropping the future ends the editor and removes its file, which the signal alone would leave behind.
    let proposal = tokio::select! {
        proposal = session.runner.propose(intents) => proposal?,
        () = termination()? => bail!("interrupted; nothing was changed"),
    };
    guard.carry_out(&session.runner, proposal, async {}).await
}
