//! The warnings and errors that an agent logs in half a minute. Most of its retries come at least that often.

use crate::client::resources::prelude::*;

pub struct LongLogSample;

impl Resource for LongLogSample {
    type Reply = Vec<LogPattern>;
    const URGENT_PRIORITY: Priority = Priority::Sample;
    const HOLDS_QUOTES: bool = true;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(site: &SiteApi, agent: &AgentRef) -> Result<Self::Reply> {
        site.sample_log(agent, seconds(31)).await
    }
}
