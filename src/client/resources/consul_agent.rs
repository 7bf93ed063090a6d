//! What a node's own Consul agent says of itself, and where the catalog differs.

use crate::client::resources::prelude::*;

pub struct ConsulAgent;

impl Resource for ConsulAgent {
    type Reply = ConsulAgentReport;

    const URGENT_PRIORITY: Priority = Priority::Evidence;

    async fn fetch(datacenter: &Datacenter, (node, address): &(Text, Text)) -> Result<Self::Reply> {
        datacenter.agent_report(node, address).await
    }

    fn to_json(key: &(Text, Text), reply: Option<&Self::Reply>) -> Option<Value> {
        serde_json::to_value((key, reply)).ok()
    }

    fn from_json(stored: Value) -> Option<((Text, Text), Option<Self::Reply>)> {
        serde_json::from_value(stored).ok()
    }
}
