//! Has a region delete all that has ended, without waiting for its thresholds.

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::actions::definition::{ActCommand, CommandLine, Definition};
use crate::actions::finder::Finder;
use crate::actions::intent::{Action, Intent, Permission};
use crate::actions::menu::Menu;
use crate::actions::planned_step::{PlannedStep, Progress};
use crate::actions::{ActionRunner, Result};
use crate::api::nomad::Region;
use crate::api::writes;
use crate::model::{Key, NodeStatus, ObjectRef, Provider, counted, listed};

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct CollectGarbage;

impl Action for CollectGarbage {
    fn permission(&self) -> Permission<'_> {
        Permission::Management
    }

    fn plan<'a>(&'a self, runner: &'a ActionRunner, intent: &'a Intent) -> BoxFuture<'a, Result<PlannedStep>> {
        Box::pin(plan(self, runner, intent))
    }
}

/// The stopped jobs, sorted, and how many nodes are down.
async fn collectable(region: &Region) -> Result<(Vec<Key>, usize)> {
    let mut jobs: Vec<Key> =
        region.jobs().await?.rows.into_iter().filter(|job| job.stopped && job.is_dead()).map(|job| job.key).collect();
    jobs.sort();
    Ok((jobs, region.nodes().await?.rows.iter().filter(|node| node.status == NodeStatus::Down).count()))
}

async fn plan(_: &CollectGarbage, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
    let (site, region) = (&intent.site, runner.region(&intent.site)?);
    let (stopped, down) = collectable(&region).await?;
    let impact = format!(
        "Nomad deletes the allocations, evaluations and batch jobs that have ended, with their logs and events, and {} and {}. Nothing that runs is touched.",
        counted(stopped.len(), "stopped job"),
        counted(down, "dead node")
    );
    let lost = (!stopped.is_empty())
        .then(|| format!("After this, {} can no longer be started or reverted.", listed(&stopped, 8)));
    let draft = PlannedStep::new(site, format!("collect the garbage of {site}"), &site.name, impact).warning(lost);
    Ok(draft.sending(writes::put(site, &["system", "gc"], None, Value::Null)).verified_by(
        (region, stopped.len() + down),
        |(region, before), _| async move {
            let (stopped, down) = collectable(&region).await?;
            // Nomad keeps a job with a tagged version, so not all need go.
            let state = format!("{} and {} remain", counted(stopped.len(), "stopped job"), counted(down, "dead node"));
            Ok(Progress::when(before == 0 || stopped.len() + down < before, state))
        },
    ))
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
