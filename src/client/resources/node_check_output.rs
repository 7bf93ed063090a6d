//! The output of the failing checks of a Consul node itself.

use serde_json::Value;

use super::consul_check_output::current_checks;
use super::resource::Resource;
use crate::client::api::Result;
use crate::client::api::consul::Datacenter;
use crate::cluster::{CheckQuote, Priority, Text};

pub struct NodeCheckOutput;

impl Resource for NodeCheckOutput {
    type Reply = Vec<CheckQuote>;

    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const HOLDS_QUOTES: bool = true;

    async fn fetch(datacenter: &Datacenter, (node, address): &(Text, Text)) -> Result<Self::Reply> {
        Ok(CheckQuote::of_failing(current_checks(datacenter, node, address, "").await?, false))
    }

    /// Only format 2 holds these.
    fn from_json(stored: Value) -> Option<((Text, Text), Option<Self::Reply>)> {
        serde_json::from_value(stored).ok()
    }
}
