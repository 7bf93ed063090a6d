//! Has a region delete all that has ended, without waiting for its thresholds.

use std::collections::BTreeSet;

use crate::actions::nodes::locked_out;
use crate::actions::ops::prelude::*;
use crate::client::api::nomad::Region;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct CollectGarbage;

#[async_trait]
impl Action for CollectGarbage {
    fn permission(&self) -> Permission<'_> {
        Permission::Management
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (site, region) = (&intent.site, runner.region(&intent.site)?.in_all_namespaces());
        region.sees_all_namespaces().await?;
        let Garbage { stopped, ended, dead_nodes } = collectable(&region).await?;
        let named = |names: String| Text::from(names).non_empty().unwrap_or("none".into());
        let impact = format!(
            "In every namespace, Nomad deletes the allocations and evaluations that have ended, with their logs and events. It deletes {}, the batch jobs that have ended ({}) and the dead nodes ({}). Nothing that runs is touched.",
            counted(stopped.len(), "stopped job"),
            named(listed(&ended, usize::MAX)),
            named(listed(dead_nodes.iter().map(|node| &node.name), usize::MAX)),
        );
        let lost = (!stopped.is_empty())
            .then(|| format!("After this, {} can no longer be started or reverted.", listed(&stopped, usize::MAX)));
        let draft = PlannedStep::new(site, format!("collect the garbage of {site}"), &site.name, impact);
        let draft = draft.warning(lost).warning(locked_out(&dead_nodes));
        Ok(draft.sending(writes::put(site, &["system", "gc"], None, Value::Null)).verified_by(
            (region, stopped.len() + dead_nodes.len()),
            |(region, before), _| async move {
                let Garbage { stopped, dead_nodes, .. } = collectable(&region).await?;
                // Nomad keeps a job with a tagged version, so not all need go.
                let state = format!(
                    "{} and {} remain",
                    counted(stopped.len(), "stopped job"),
                    counted(dead_nodes.len(), "dead node")
                );
                Ok(Progress::when(before == 0 || stopped.len() + dead_nodes.len() < before, state))
            },
        ))
    }
}

/// In every namespace.
struct Garbage {
    stopped: Vec<Key>,
    /// Batch jobs that have ended. The runs of one parent stand as `PARENT/*`.
    ended: BTreeSet<String>,
    dead_nodes: Vec<Node>,
}

async fn collectable(region: &Region) -> Result<Garbage> {
    let dead =
        region.jobs().await?.rows.into_iter().filter(|job| job.is_dead() && (job.stopped || job.kind.is_batch()));
    let (stopped, ended): (Vec<_>, Vec<_>) = dead.partition(|job| job.stopped && job.parent.is_none());
    let mut stopped: Vec<Key> = stopped.into_iter().map(|job| job.key).collect();
    stopped.sort();
    let name = |job: &Job| job.parent_key().map_or(job.key.to_string(), |parent| format!("{parent}/*"));
    let mut dead_nodes = region.nodes().await?.rows;
    dead_nodes.retain(|node| node.status == NodeStatus::Down);
    dead_nodes.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Garbage { stopped, ended: ended.iter().map(name).collect(), dead_nodes })
}

fn offers(menu: &mut Menu) {
    if matches!(menu.object, ObjectRef::Site | ObjectRef::Server(_))
        && menu.site.id.provider == Provider::Nomad
        && menu.is_only_selection
    {
        menu.add_for_region("collect the region's garbage", CollectGarbage);
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Have a region delete stopped jobs, ended allocations and dead nodes now
    Gc,
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        Ok(vec![Intent::new(&find.region()?, CollectGarbage)])
    }
}
