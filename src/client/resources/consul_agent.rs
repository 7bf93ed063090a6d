//! What a node's own Consul agent says of itself, and where the catalog differs.

use crate::client::resources::prelude::*;

pub struct ConsulAgent;

impl Resource for ConsulAgent {
    type Reply = ConsulAgentReport;
    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(datacenter: &Datacenter, (node, address): &(Text, Text)) -> Result<Self::Reply> {
        datacenter.agent_report(node, address).await
    }
}
