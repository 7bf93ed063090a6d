//! What a site replicates from the authoritative one, and how far that has got.

use crate::client::resources::prelude::*;

pub struct ReplicationState;

impl Resource for ReplicationState {
    type Reply = Replication;

    const URGENT_PRIORITY: Priority = Priority::Evidence;

    async fn fetch(site: &SiteApi, (): &()) -> Result<Self::Reply> {
        match site.transport.connection.provider {
            Provider::Nomad => Region::from(site).replication().await,
            Provider::Consul => Datacenter::from(site).replication().await,
        }
    }

    fn to_json(key: &(), reply: Option<&Self::Reply>) -> Option<Value> {
        serde_json::to_value((key, reply)).ok()
    }

    fn from_json(stored: Value) -> Option<((), Option<Self::Reply>)> {
        serde_json::from_value(stored).ok()
    }
}
