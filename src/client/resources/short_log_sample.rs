//! The warnings and errors that an agent logs within the few seconds that `check` can wait.

use crate::client::resources::prelude::*;

pub struct ShortLogSample;

impl Resource for ShortLogSample {
    type Reply = Vec<LogPattern>;
    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const HOLDS_QUOTES: bool = true;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(site: &SiteApi, agent: &AgentRef) -> Result<Self::Reply> {
        site.sample_log(agent, seconds(3)).await
    }
}
