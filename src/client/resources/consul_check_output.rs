//! The output of the failing checks of one Consul entry, from its own agent if that answers, else from the catalog.

use std::sync::Arc;

use crate::client::api::job_secrets::JobSecrets;
use crate::client::resources::prelude::*;

/// The region and the allocation are empty for an entry that no job of ours has registered.
pub struct ConsulCheckOutput;

impl Resource for ConsulCheckOutput {
    type Reply = Vec<CheckQuote>;
    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const HOLDS_QUOTES: bool = true;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(datacenter: &Datacenter, key: &Self::Key) -> Result<Self::Reply> {
        let (node, address, service_id, region, allocation) = key;
        let mut results = current_checks(datacenter, node, address, service_id).await?;
        // A script check runs with its task's environment.
        let secrets = match datacenter.transport.nomad.get().filter(|_| !allocation.is_empty()) {
            Some(nomad) => Region::new(Arc::clone(nomad), region.clone()).job_secrets(allocation).await?,
            None => JobSecrets::default(),
        };
        for result in &mut results {
            result.output = secrets.masked(&result.output).into();
        }
        Ok(CheckQuote::of_failing(results, secrets.is_incomplete))
    }
}

/// Of the node and of one of its entries.
pub async fn current_checks(
    datacenter: &Datacenter,
    node: &str,
    address: &str,
    service_id: &str,
) -> Result<Vec<CheckResult>> {
    let is_wanted = |id: &str| id == service_id;
    match datacenter.checks_at_agent(node, address, is_wanted).await {
        Ok(own) if own.iter().any(|check| check.health == Health::Critical) => Ok(own),
        _ => datacenter.checks(node, is_wanted).await,
    }
}
