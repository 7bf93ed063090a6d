//! The warnings and errors that an agent logs in half a minute. Most of its retries come at least that often.

use crate::client::resources::prelude::*;

pub struct LongLogSample;

impl Resource for LongLogSample {
    type Reply = Vec<LogPattern>;

    const URGENT_PRIORITY: Priority = Priority::Sample;
    const HOLDS_QUOTES: bool = true;

    async fn fetch(site: &SiteApi, agent: &AgentRef) -> Result<Self::Reply> {
        site.sample_log(agent, seconds(31)).await
    }

    /// Only format 2 holds these.
    fn from_json(stored: Value) -> Option<(AgentRef, Option<Self::Reply>)> {
        serde_json::from_value(stored).ok()
    }
}
