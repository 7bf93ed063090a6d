//! Allows or stops new placements on a node.

use crate::actions::nodes::last_node;
use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct SetEligibility {
    pub node: Text,
    pub eligible: bool,
}

#[async_trait]
impl Action for SetEligibility {
    fn permission(&self) -> Permission<'_> {
        Permission::NodeWrite
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let (id, eligible) = (&self.node, self.eligible);
        let region = runner.region(site)?;
        let node = read_node(&region, id).await?;
        let (word, impact) = if eligible {
            ("eligible", "It takes new allocations again.")
        } else {
            ("ineligible", "Its allocations keep running, and no new ones are placed on it.")
        };
        require!(node.eligible != eligible, "{} is already {word}", node.name);
        require!(!node.draining, "{} is draining; cancel the drain instead", node.name);
        let draft = PlannedStep::new(site, format!("mark {} {word}", node.name), &node.name, impact.into());
        let draft = draft
            .sending(request(site, id, eligible))
            .undone_by([if eligible { "ineligible" } else { "eligible" }.into(), id.to_string()])
            .warning(last_node(&region, &node).await?.filter(|_| !eligible));
        Ok(verified_by_node(draft, region, &node, move |node| node.eligible == eligible))
    }
}

fn request(site: &SiteId, node: &str, eligible: bool) -> Write {
    writes::put(
        site,
        &["node", node, "eligibility"],
        None,
        json!({"Eligibility": if eligible { "eligible" } else { "ineligible" }}),
    )
}

fn offers(menu: &mut Menu) {
    if let Some(node) = menu.node().filter(|node| !node.draining) {
        let label = if node.eligible { "stop new placements" } else { "allow placements" };
        menu.add(label, SetEligibility { node: node.id.clone(), eligible: !node.eligible });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Allow placements on a node
    Eligible {
        /// Its name, or the start of its id
        node: String,
    },
    /// Stop new placements on a node
    Ineligible {
        /// Its name, or the start of its id
        node: String,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let eligible = matches!(self, Self::Eligible { .. });
        let (Self::Eligible { node } | Self::Ineligible { node }) = self;
        find.node(&node, |node| SetEligibility { node, eligible })
    }
}
