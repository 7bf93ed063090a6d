//! Has Nomad try again to release the claims that ended allocations still hold on a CSI volume.
//!
//! Its own `volume detach` answers "Unknown allocation" from 1.3.6 on, since it looks up a claim that has no
//! allocation. A collection of garbage is the one other request that wakes the volume's watcher.

use super::collect_garbage::CollectGarbage;
use crate::actions::ops::prelude::*;
use crate::client::resources::Resource;
use crate::client::resources::csi_volume::CsiVolume;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
struct ReleaseClaim {
    volume: Key,
}

async fn claims(region: &Region, volume: &Key) -> Result<Vec<Text>> {
    let found = region.csi_volume(volume).await?.ok_or_else(|| Refusal(format!("there is no CSI volume {volume}")))?;
    Ok([found.writers, found.readers].concat())
}

#[async_trait]
impl Action for ReleaseClaim {
    fn permission(&self) -> Permission<'_> {
        Permission::Management
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (volume, region) = (&self.volume, runner.region(&intent.site)?);
        let (mut stale, mut lost) = (Vec::new(), None);
        for id in claims(&region, volume).await? {
            let holder = region.allocation(&id).await?.0.rows.pop();
            lost = lost.or(holder.as_ref().filter(|each| each.was_lost()).map(|each| each.node_name.clone()));
            stale.extend(holder.is_none_or(|each| each.is_terminal()).then_some(id));
        }
        require!(!stale.is_empty(), "no allocation that has ended claims {volume}");
        let mut draft = CollectGarbage.plan(runner, intent).await?;
        draft.step.title = format!("release the stale claim on {volume}, by collecting the garbage of {}", intent.site);
        draft.step.impact = format!(
            "Nomad asks the plugin again to detach the volume from {}, which works only if the plugin now can. {}",
            listed(stale.iter().map(Text::short), 4),
            draft.step.impact
        );
        let warning = lost.map(|node| {
            format!(
                "The task on {node} was never seen to stop. If it still writes, a second writer can corrupt the volume."
            )
        });
        let draft = draft.warning(warning).resting_on(&stale).taking_up_to(seconds(150));
        Ok(draft.verified_by((region, volume.clone(), stale), |(region, volume, stale), _| async move {
            let is_free = !claims(&region, &volume).await?.iter().any(|id| stale.contains(id));
            Ok(Progress::when(is_free, format!("the claim {}", if is_free { "is released" } else { "still stands" })))
        }))
    }
}

fn offers(menu: &mut Menu) {
    let (Some(job), workload) = (menu.job(), &menu.site.workload) else { return };
    let is_stale = |id: &Text| workload.allocations.get(id).is_some_and(|each| each.is_terminal() && each.job == job);
    let volumes = CsiVolume::held(menu.site).into_iter().filter_map(|(_, volume)| volume);
    for volume in volumes.filter(|each| each.writers.iter().chain(&each.readers).any(is_stale)) {
        menu.add(&format!("release the stale claim on {}", volume.key), ReleaseClaim { volume: volume.key });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Have Nomad release the claims of ended allocations on a CSI volume; this collects the region's garbage
    ReleaseClaim { volume: String },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let (Self::ReleaseClaim { volume }, site) = (self, find.region()?);
        Ok(vec![Intent::new(&site, ReleaseClaim { volume: Key::new(find.namespace(&site)?, volume) })])
    }
}
