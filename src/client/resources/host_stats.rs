//! A node's disks, memory and uptime, as its client measures them.

use crate::client::resources::prelude::*;

pub struct NodeHostStats;

impl Resource for NodeHostStats {
    type Reply = HostStats;
    const URGENT_PRIORITY: Priority = Priority::Evidence;

    async fn fetch(region: &Region, node: &Text) -> Result<HostStats> {
        region.host_stats(node).await
    }

    fn to_json(node: &Text, stats: Option<&HostStats>) -> Option<Value> {
        serde_json::to_value((node, stats)).ok()
    }

    fn from_json(stored: Value) -> Option<(Text, Option<HostStats>)> {
        serde_json::from_value(stored).ok()
    }
}
