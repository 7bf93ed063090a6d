//! A node's disks, memory and uptime, as its client measures them.

use crate::client::resources::prelude::*;

pub struct NodeHostStats;

impl Resource for NodeHostStats {
    type Reply = HostStats;
    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(region: &Region, node: &Text) -> Result<HostStats> {
        region.host_stats(node).await
    }
}
