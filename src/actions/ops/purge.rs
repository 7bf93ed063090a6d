//! Removes a dead node from Nomad's state.

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::actions::definition::{ActCommand, CommandLine, Definition};
use crate::actions::finder::Finder;
use crate::actions::intent::{Action, Intent, Permission};
use crate::actions::menu::Menu;
use crate::actions::nodes::{locked_out, read_node};
use crate::actions::planned_step::{PlannedStep, Progress};
use crate::actions::{ActionRunner, Result, require};
use crate::client::api::writes;
use crate::cluster::{NodeStatus, Text};

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct Purge {
    node: Text,
}

impl Action for Purge {
    fn permission(&self) -> Permission<'_> {
        Permission::NodeWrite
    }

    fn plan<'a>(&'a self, runner: &'a ActionRunner, intent: &'a Intent) -> BoxFuture<'a, Result<PlannedStep>> {
        Box::pin(plan(self, runner, intent))
    }
}

async fn plan(Purge { node: id }: &Purge, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
    let (site, region) = (&intent.site, runner.region(&intent.site)?);
    let node = read_node(&region, id).await?;
    require!(
        node.status == NodeStatus::Down,
        "{} is {}, and only a node that is down is purged",
        node.name,
        node.status
    );
    let impact = "Nomad forgets the node and its events. If its client returns, it must register as a new node.".into();
    let draft = PlannedStep::new(site, format!("purge {}", node.name), &node.name, impact).sending(writes::put(
        site,
        &["node", id, "purge"],
        None,
        Value::Null,
    ));
    Ok(draft.warning(locked_out(&[node])).verified_by((region, id.clone()), |(region, id), _| async move {
        let is_gone = region.node(&id).await?.rows.is_empty();
        Ok(Progress::when(is_gone, if is_gone { "the node is gone" } else { "the node is listed" }.into()))
    }))
}

fn offers(menu: &mut Menu) {
    if let Some(node) = menu.node().filter(|node| node.status == NodeStatus::Down) {
        menu.add("purge the dead node", Purge { node: node.id.clone() });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Remove a node that is down from Nomad's state
    Purge {
        /// Its name, or the start of its id
        node: String,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Purge { node } = self;
        find.node(&node, |node| Purge { node })
    }
}
