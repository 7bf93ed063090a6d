//! A server's latest metrics, oldest first.

use crate::client::resources::prelude::*;
use crate::client::resources::resource::keep;

const KEPT: usize = 24;

pub struct Metrics;

impl Resource for Metrics {
    type Reply = Vec<ServerMetrics>;
    const URGENT_PRIORITY: Priority = Priority::Servers;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(site: &SiteApi, server: &Text) -> Result<Self::Reply> {
        Ok(vec![site.metrics(server).await?])
    }

    fn apply(site: &mut Site, server: Text, new: Self::Reply, at: Time, _: &mut Effects) {
        let mut all = Self::latest(site, server.clone()).map(|(_, known)| known.clone()).unwrap_or_default();
        all.retain(|known| new.iter().all(|each| each.interval != known.interval));
        all.extend(new);
        all.drain(..all.len().saturating_sub(KEPT));
        keep::<Self>(site, server, all, at);
    }
}
