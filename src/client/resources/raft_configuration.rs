//! The ids and votes of a site's Raft peers. Unlike autopilot's list, this needs no leader.

use crate::client::resources::prelude::*;

pub struct RaftConfiguration;

impl Resource for RaftConfiguration {
    type Reply = Vec<RaftPeer>;
    const URGENT_PRIORITY: Priority = Priority::Servers;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(site: &SiteApi, (): &()) -> Result<Self::Reply> {
        site.transport.raft_configuration(&site.name).await
    }
}
