//! The certificate that an agent shows at its own address.

use crate::client::resources::prelude::*;

pub struct AgentCertificate;

impl Resource for AgentCertificate {
    /// From when to when it is valid, by the cluster's clock.
    type Reply = Option<(Time, Time)>;
    const URGENT_PRIORITY: Priority = Priority::Servers;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(site: &SiteApi, agent: &AgentRef) -> Result<Self::Reply> {
        Ok(site.certificate(agent).await?.map(|own| (own.began, own.ends)))
    }
}
