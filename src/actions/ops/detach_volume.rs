//! Releases the claims that ended allocations still hold on a CSI volume.

use crate::actions::ops::prelude::*;
use crate::client::resources::Resource;
use crate::client::resources::csi_volume::CsiVolume;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

pub const LABEL: &str = "release the stale claim on the volume";

#[derive(Clone, Debug)]
pub struct DetachVolume {
    pub volume: Key,
    pub node: Text,
}

async fn claims(region: &Region, volume: &Key) -> Result<Vec<Text>> {
    let found = region.csi_volume(volume).await?.ok_or_else(|| Refusal(format!("there is no CSI volume {volume}")))?;
    Ok([found.writers, found.readers].concat())
}

#[async_trait]
impl Action for DetachVolume {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.volume, &["csi-mount-volume"])
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (site, volume, region) = (&intent.site, &self.volume, runner.region(&intent.site)?);
        let node = read_node(&region, &self.node).await?;
        let mut holders = Vec::new();
        for id in claims(&region, volume).await? {
            holders.extend(region.allocation(&id).await?.0.rows.pop().filter(|each| each.node == node.id));
        }
        require!(!holders.is_empty(), "no allocation that Nomad lists on {} claims {volume}", node.name);
        if let Some(user) = holders.iter().find(|each| !each.is_terminal()) {
            return Err(Refusal(format!(
                "{} ({}) is {} there, and uses {volume}",
                user.name,
                user.id.short(),
                user.status
            )));
        }
        let names = listed(holders.iter().map(|each| format!("{} ({})", each.name, each.id.short())), 4);
        let impact = format!(
            "Its plugin unmounts and detaches it there, which ends the claim of {names}. Another allocation can then claim it."
        );
        let warning = (node.is_down() || holders.iter().any(Allocation::was_lost)).then(|| {
            format!(
                "The task on {} was never seen to stop. If it still writes, a second writer can corrupt the volume.",
                node.name
            )
        });
        let mut request = writes::delete(site, &["volume", "csi", &volume.name, "detach"], Some(&volume.namespace));
        request.query.push(("node", node.id.clone()));
        // The plugin's controller may take that long.
        request.time_limit = seconds(150);
        let ids: Vec<Text> = holders.into_iter().map(|each| each.id).collect();
        Ok(PlannedStep::new(site, format!("detach the volume {volume} from {}", node.name), &volume.name, impact)
            .sending(request)
            .warning(warning)
            .resting_on(&ids)
            .verified_by((region, volume.clone(), ids), |(region, volume, ids), _| async move {
                let is_free = !claims(&region, &volume).await?.iter().any(|id| ids.contains(id));
                Ok(Progress::when(
                    is_free,
                    format!("the claim {}", if is_free { "is released" } else { "still stands" }),
                ))
            }))
    }
}

fn offers(menu: &mut Menu) {
    let Some(holder) = menu.allocation().filter(|each| each.is_terminal()) else { return };
    let volumes = CsiVolume::held(menu.site).into_iter().filter_map(|(_, volume)| volume);
    for volume in volumes.filter(|each| each.writers.contains(&holder.id) || each.readers.contains(&holder.id)) {
        menu.add(&format!("{LABEL} {}", volume.key), DetachVolume { volume: volume.key, node: holder.node.clone() });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Release the claims that a node's ended allocations hold on a CSI volume
    DetachVolume { volume: String, node: String },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::DetachVolume { volume, node } = self;
        let (site, node) = find.node_id(&node)?;
        Ok(vec![Intent::new(&site, DetachVolume { volume: Key::new(find.namespace(&site)?, volume), node })])
    }
}
