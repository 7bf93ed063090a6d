//! Ends a node's drain, and makes the node eligible again.

use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct CancelDrain {
    node: Text,
}

#[async_trait]
impl Action for CancelDrain {
    fn permission(&self) -> Permission<'_> {
        Permission::NodeWrite
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let id = &self.node;
        let region = runner.region(site)?;
        let node = read_node(&region, id).await?;
        require!(node.draining, "{} is not draining", node.name);
        let impact =
            "Allocations that have not yet begun to move stay, and the node takes new allocations again.".into();
        let draft = PlannedStep::new(site, format!("cancel the drain of {}", node.name), &node.name, impact)
            .sending(writes::drain(site, id, None));
        Ok(verified_by_node(draft, region, &node, |node| !node.draining && node.eligible))
    }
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
