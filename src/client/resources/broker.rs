//! Whether the evaluation broker is paused.

use crate::client::resources::prelude::*;

pub struct BrokerPaused;

pub async fn scheduler_configuration(region: &Region) -> Result<serde_json::Value> {
    let request = region.get("operator/scheduler/configuration").needs("operator:read");
    let reply: serde_json::Value = region.transport.send(&request).await?.json().await?;
    Ok(reply["SchedulerConfig"].clone())
}

impl Resource for BrokerPaused {
    type Reply = bool;

    async fn fetch(region: &Region, (): &()) -> Result<bool> {
        Ok(scheduler_configuration(region).await?["PauseEvalBroker"] == true)
    }

    /// The last reply stays, so that a failed read does not clear the finding about a paused broker.
    fn apply_failure(_: &mut Site, (): (), _: &mut Effects) {}
}
