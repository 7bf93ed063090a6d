//! Whether the servers have a path to a node.

use crate::client::resources::prelude::*;

pub struct NodeProbe;

impl Resource for NodeProbe {
    type Reply = Reach;

    const URGENT_PRIORITY: Priority = Priority::Probe;

    async fn fetch(region: &Region, node: &Text) -> Result<Reach> {
        region.probe(node).await
    }

    fn apply(site: &mut Site, node: Text, reach: Reach, at: Time, effects: &mut Effects) {
        site.update_heartbeats(&node, effects, |heartbeats| heartbeats.probed(reach, at));
    }

    fn held(site: &Site) -> Vec<(Text, Reach)> {
        site.heartbeats.iter().filter_map(|(node, heartbeats)| Some((node.clone(), heartbeats.probe?.1))).collect()
    }
}
