//! Starts a drain of a node.

use std::time::Duration;

use crate::actions::nodes::last_node;
use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct Drain {
    node: Text,
    deadline: Duration,
}

impl Drain {
    pub fn of(node: Text) -> Self {
        Self { node, deadline: seconds(3600) }
    }
}

#[async_trait]
impl Action for Drain {
    fn permission(&self) -> Permission<'_> {
        Permission::NodeWrite
    }

    fn remedy(&self) -> Option<Remedy> {
        Some(Remedy::Drain)
    }

    fn input(&self) -> Option<Input> {
        Some(Input::Line(
            "After how long are the remaining allocations stopped? Enter alone gives 1h, as in Nomad.".into(),
        ))
    }

    fn with_answer(&self, answer: &str) -> Result<Arc<dyn Action>> {
        let deadline = if answer.trim().is_empty() { Some(self.deadline) } else { parse_span(answer) };
        let deadline = deadline.ok_or_else(|| Refusal::invalid(answer, "a time with its unit"))?;
        Ok(Arc::new(Self { node: self.node.clone(), deadline }))
    }

    fn followed(&self) -> Option<ObjectRef> {
        Some(ObjectRef::Node(self.node.clone()))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let (id, deadline) = (&self.node, self.deadline);
        require!((seconds(1)..=LONGEST_DEADLINE).contains(&deadline), "a drain's deadline lies between 1s and 720h");
        let region = runner.region(site)?;
        let node = read_node(&region, id).await?;
        require!(!node.draining, "{} is already draining", node.name);
        let mut allocations = region.node_allocations(id).await?.rows;
        allocations.retain(Allocation::is_wanted);
        require!(node.eligible || !allocations.is_empty(), "{} is already empty and ineligible", node.name);
        let jobs = region.in_all_namespaces().jobs().await?.rows;
        let count = |is_meant: fn(&JobType) -> bool| {
            allocations.iter().filter(|each| jobs.iter().any(|job| job.key == each.job && is_meant(&job.kind))).count()
        };
        let fates = [
            (
                count(|kind| *kind == JobType::Service),
                "service allocation",
                "stopped a few at a time and replaced on other nodes",
            ),
            (count(JobType::is_batch), "batch allocation", "not moved, but left to run to the end or the deadline"),
            (count(|kind| *kind == JobType::System), "system allocation", "stopped last, and not replaced"),
        ];
        let fates = fates
            .into_iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(count, noun, fate)| format!("{}: {fate}. ", counted(count, noun)));
        let impact = format!("{}Whatever remains after {} is stopped.", fates.collect::<String>(), brief(deadline));
        let draft = PlannedStep::new(site, format!("drain {}", node.name), &node.name, impact)
            .sending(writes::drain(site, id, Some(deadline)))
            .making(Change::Drain(id.clone(), deadline))
            .undone_by(["cancel-drain".into(), id.to_string()]);
        // A drain that has already ended leaves the node ineligible.
        let was_eligible = node.eligible;
        let draft = draft.warning(last_node(&region, &node).await?.filter(|_| !intent.is_one_of_several));
        Ok(verified_by_node(draft, region, &node, move |node| node.draining || (was_eligible && !node.eligible)))
    }
}

const LONGEST_DEADLINE: Duration = seconds(30 * 86_400);

fn offers(menu: &mut Menu) {
    if let Some(node) = menu.node().filter(|node| !node.draining) {
        menu.add("drain the node", Drain::of(node.id.clone()));
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Move everything off some nodes
    Drain {
        /// Each by its name, or the start of its id
        #[arg(required = true)]
        nodes: Vec<String>,
        /// What has not moved by then is stopped
        #[arg(long, default_value = "1h", value_name = "TIME", value_parser = crate::cluster::span_argument)]
        deadline: Duration,
    },
}

impl ActCommand for Command {
    const SPANS_NAMESPACES: bool = true;

    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Drain { nodes, deadline } = self;
        let each = nodes
            .iter()
            .map(|typed| find.node_id(typed).map(|(site, node)| Intent::new(&site, Drain { node, deadline })));
        each.collect()
    }
}
