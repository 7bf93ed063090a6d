//! A little of the state that one server holds, to compare with the other servers'.

use serde::Deserialize;

use crate::client::api::transport::request::Request;
use crate::client::resources::prelude::*;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireEntry {
    node: Text,
    create_index: u64,
}

pub struct OwnState;

impl Resource for OwnState {
    type Reply = StateSample;
    const URGENT_PRIORITY: Priority = Priority::Servers;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(SiteApi { transport, name, .. }: &SiteApi, server: &Text) -> Result<StateSample> {
        let (route, _) = transport.server(name, server).await?;
        if transport.connection.provider == Provider::Nomad {
            return Ok(StateSample { keys: transport.key_ids_at(&route, name).await?, ..StateSample::default() });
        }
        let request = transport.in_site(Request::get("catalog/service/consul").stale(), name);
        let reply = transport.send_to(&route, &request.needs("service:read"), &[]).await?;
        let listing = reply.list(|entry: WireEntry| (entry.node, entry.create_index)).await?;
        Ok(StateSample { index: listing.index, servers: listing.rows.into_iter().collect(), ..StateSample::default() })
    }
}
