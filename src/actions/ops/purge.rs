//! Removes a dead node from Nomad's state.

use crate::actions::nodes::locked_out;
use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct Purge {
    node: Text,
}

#[async_trait]
impl Action for Purge {
    fn permission(&self) -> Permission<'_> {
        Permission::NodeWrite
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let id = &self.node;
        let (site, region) = (&intent.site, runner.region(&intent.site)?);
        let node = read_node(&region, id).await?;
        require!(
            node.status == NodeStatus::Down,
            "{} is {}, and only a node that is down is purged",
            node.name,
            node.status
        );
        let impact =
            "Nomad forgets the node and its events. If its client returns, it must register as a new node.".into();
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
