//! Ends a node's drain, and makes the node eligible again.

use futures_util::future::BoxFuture;

use crate::actions::definition::{ActCommand, CommandLine, Definition};
use crate::actions::finder::Finder;
use crate::actions::intent::{Action, Intent, Permission};
use crate::actions::menu::Menu;
use crate::actions::nodes::{read_node, verified_by_node};
use crate::actions::planned_step::PlannedStep;
use crate::actions::{ActionRunner, Result, require};
use crate::client::api::writes;
use crate::cluster::Text;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct CancelDrain {
    node: Text,
}

impl Action for CancelDrain {
    fn permission(&self) -> Permission<'_> {
        Permission::NodeWrite
    }

    fn plan<'a>(&'a self, runner: &'a ActionRunner, intent: &'a Intent) -> BoxFuture<'a, Result<PlannedStep>> {
        Box::pin(plan(self, runner, intent))
    }
}

async fn plan(action: &CancelDrain, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
    let site = &intent.site;
    let id = &action.node;
    let region = runner.region(site)?;
    let node = read_node(&region, id).await?;
    require!(node.draining, "{} is not draining", node.name);
    let impact = "Allocations that have not yet begun to move stay, and the node takes new allocations again.".into();
    let draft = PlannedStep::new(site, format!("cancel the drain of {}", node.name), &node.name, impact)
        .sending(writes::drain(site, id, None));
    Ok(verified_by_node(draft, region, &node, |node| !node.draining && node.eligible))
}

fn offers(menu: &mut Menu) {
    if let Some(node) = menu.node().filter(|node| node.draining) {
        menu.add("cancel the drain", CancelDrain { node: node.id.clone() });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// End a drain, and make the node eligible again
    CancelDrain {
        /// Its name, or the start of its id
        node: String,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::CancelDrain { node } = self;
        find.node(&node, |node| CancelDrain { node })
    }
}
