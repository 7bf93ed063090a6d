//! The output of the failing checks of a Consul node itself.

use super::consul_check_output::current_checks;
use crate::client::resources::prelude::*;

pub struct NodeCheckOutput;

impl Resource for NodeCheckOutput {
    type Reply = Vec<CheckQuote>;
    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const HOLDS_QUOTES: bool = true;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(datacenter: &Datacenter, (node, address): &(Text, Text)) -> Result<Self::Reply> {
        Ok(CheckQuote::of_failing(current_checks(datacenter, node, address, "").await?, false))
    }
}
