//! The age of a node's last heartbeat, from the node's own agent.

use crate::client::resources::prelude::*;

pub struct NodeHeartbeat;

impl Resource for NodeHeartbeat {
    type Reply = Heartbeat;

    const URGENT_PRIORITY: Priority = Priority::Heartbeat;

    async fn fetch(region: &Region, (node, http_address): &(Text, Text)) -> Result<Heartbeat> {
        region.heartbeat(node, http_address).await
    }

    fn apply(site: &mut Site, (node, _): (Text, Text), heartbeat: Heartbeat, at: Time, effects: &mut Effects) {
        site.update_heartbeats(&node, effects, |heartbeats| heartbeats.heartbeat = Some((at, heartbeat)));
    }

    fn apply_failure(site: &mut Site, (node, _): (Text, Text), effects: &mut Effects) {
        site.update_heartbeats(&node, effects, |heartbeats| heartbeats.heartbeat = None);
    }
}
