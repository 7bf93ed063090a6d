//! Asks what would find no place, and reads the nodes one by one if the answer depends on that.

use futures_util::future::join_all;

use super::{ActionRunner, Refusal, Result};
use crate::analysis::context::Context;
use crate::model::{Query, SiteId, WhatIf};

const READS_AT_ONCE: usize = 4;

impl ActionRunner {
    pub async fn what_if(&self, site: &SiteId, question: impl Fn(&Context) -> WhatIf) -> Result<WhatIf> {
        let (observation, unknown) = (self.latest(), || Refusal(format!("{site} is not known")));
        let (cluster, region) = observation.site(site).ok_or_else(unknown)?;
        let first = question(&Context { now: observation.now, cluster, site: region });
        if !first.lacks_node_details {
            return Ok(first);
        }
        let unread = region.workload.nodes.iter().filter(|node| node.detail.is_none() && node.takes_work());
        let queries: Vec<Query> = unread.map(|node| Query::Node(node.id.clone())).collect();
        let (mut cluster, api) = (cluster.clone(), (&self.connections.region(site)?).into());
        for batch in queries.chunks(READS_AT_ONCE) {
            let replies = join_all(batch.iter().map(|query| query.clone().fetch(&api))).await;
            if replies.iter().any(|reply| reply.failure().is_some()) {
                return Ok(first);
            }
            for reply in replies {
                reply.apply(&mut cluster, site, (self.clock)());
            }
        }
        Ok(question(&Context {
            now: observation.now,
            cluster: &cluster,
            site: cluster.sites.get(site).ok_or_else(unknown)?,
        }))
    }
}
