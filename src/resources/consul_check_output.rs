//! The output of the failing checks of one Consul entry, from its own agent if that answers, else from the catalog.

use serde_json::Value;

use super::resource::Resource;
use crate::api::Result;
use crate::api::consul::Datacenter;
use crate::model::{CheckQuote, Priority, Text};

pub struct ConsulCheckOutput;

impl Resource for ConsulCheckOutput {
    type Reply = Vec<CheckQuote>;
    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const HOLDS_QUOTES: bool = true;

    async fn fetch(datacenter: &Datacenter, (node, address, service_id): &(Text, Text, Text)) -> Result<Self::Reply> {
        let own = datacenter.checks_at_agent(node, address, service_id).await;
        let current = CheckQuote::of_failing(own.unwrap_or_default());
        if !current.is_empty() {
            return Ok(current);
        }
        Ok(CheckQuote::of_failing(datacenter.checks(node, |id| *service_id == id).await?))
    }

    fn to_json(key: &(Text, Text, Text), reply: Option<&Self::Reply>) -> Option<Value> {
        serde_json::to_value((key, reply.map(|quotes| CheckQuote::without_uuids(quotes)))).ok()
    }

    fn from_json(stored: Value) -> Option<((Text, Text, Text), Option<Self::Reply>)> {
        serde_json::from_value(stored).ok()
    }
}
