//! What a site replicates from the authoritative one, and how far that has got.

use crate::client::resources::prelude::*;

pub struct ReplicationState;

impl Resource for ReplicationState {
    type Reply = Replication;
    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(site: &SiteApi, (): &()) -> Result<Self::Reply> {
        match site.transport.connection.provider {
            Provider::Nomad => Region::from(site).replication().await,
            Provider::Consul => Datacenter::from(site).replication().await,
        }
    }
}
