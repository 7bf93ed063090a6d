//! The instances of one service in Nomad's registry.

use crate::client::resources::prelude::*;

pub struct ServiceInstances;

impl Resource for ServiceInstances {
    type Reply = Listing<Registration>;

    async fn fetch(region: &Region, service: &Key) -> Result<Self::Reply> {
        region.service(service).await
    }

    fn affects(_: &Site, service: &Key, effects: &mut Effects) {
        effects.scopes.insert(Scope::Service(service.clone()));
    }

    fn apply(site: &mut Site, service: Key, mut listing: Self::Reply, at: Time, effects: &mut Effects) {
        // Sharing the tags and the allocation's id saves a quarter of an entry's memory.
        let tags = listing.rows.first().map(|first| first.tags.clone()).unwrap_or_default();
        for entry in &mut listing.rows {
            if entry.tags == tags {
                entry.tags.clone_from(&tags);
            }
            if let Some(allocation) = entry.allocation.as_ref().and_then(|id| site.workload.allocations.get(id)) {
                entry.allocation = Some(allocation.id.clone());
            }
        }
        site.registry.list(&service, listing, at, effects);
    }

    fn held(site: &Site) -> Vec<(Key, Self::Reply)> {
        let services = site.registry.services().filter(|_| site.id.provider == Provider::Nomad);
        let read = services.filter(|service| site.registry.pool(service).is_some_and(|pool| !pool.unread));
        read.map(|service| (service.clone(), Listing::outranked(site.registry.instances(service)))).collect()
    }
}
