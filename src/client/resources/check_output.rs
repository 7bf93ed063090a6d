//! The output of an allocation's failing checks in Nomad's own registry.

use crate::client::resources::prelude::*;

pub struct CheckOutput;

impl Resource for CheckOutput {
    type Reply = Vec<CheckQuote>;
    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const HOLDS_QUOTES: bool = true;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(region: &Region, allocation: &Text) -> Result<Self::Reply> {
        let (mut results, secrets) = (region.checks(allocation).await?, region.job_secrets(allocation).await?);
        for result in &mut results {
            result.output = secrets.masked(&result.output).into();
        }
        Ok(CheckQuote::of_failing(results, secrets.is_incomplete))
    }
}
