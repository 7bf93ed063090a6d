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
        // Sharing the allocation's id saves a tenth of an entry's memory.
        let owner = |entry: &Registration| Some(&site.workload.allocations.get(entry.allocation.as_ref()?)?.id);
        // Each lookup misses the cache, and in a loop of their own they overlap.
        let ids: Vec<Option<&Text>> = listing.rows.iter().map(owner).collect();
        for (entry, id) in listing.rows.iter_mut().zip(ids).filter(|(_, id)| id.is_some()) {
            entry.allocation = id.cloned();
        }
        site.registry.list(&service, listing, at, effects);
    }

    fn held(site: &Site) -> Vec<(Key, Self::Reply)> {
        let services = site.registry.services().filter(|_| site.id.provider == Provider::Nomad);
        let read = services.filter(|service| site.registry.pool(service).is_some_and(|pool| !pool.unread));
        read.map(|service| (service.clone(), Listing::outranked(site.registry.instances(service)))).collect()
    }
}
