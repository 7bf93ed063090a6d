//! One allocation, with the job version that it runs. A listing with no rows means that it does not exist.

use std::sync::Arc;

use crate::client::resources::prelude::*;

pub struct AllocationWithSpec;

impl Resource for AllocationWithSpec {
    type Reply = (Listing<Allocation>, Option<Box<Spec>>);

    async fn fetch(region: &Region, id: &Text) -> Result<Self::Reply> {
        region.allocation(id).await.map(|(listing, spec)| (listing, spec.map(Box::new)))
    }

    fn affects(_: &Site, id: &Text, effects: &mut Effects) {
        effects.allocations.push(id.clone());
        effects.registrants.push(id.clone());
    }

    fn shift((listing, spec): &mut Self::Reply, by: Skew) {
        shift_all(&mut listing.rows, by);
        shift_all(spec.iter_mut().map(|spec| &mut spec.job), by);
    }

    fn apply(site: &mut Site, id: Text, (listing, spec): Self::Reply, _: Time, effects: &mut Effects) {
        let (workload, exists) = (&mut site.workload, !listing.rows.is_empty());
        let edits = workload.allocations.merge(listing, [id.clone()]);
        if exists && workload.allocations.get(&id).is_none() {
            site.unlisted_allocations.insert(id);
        } else {
            site.unlisted_allocations.remove(&id);
        }
        workload.allocations_edited(edits, effects);
        if let Some(spec) = spec {
            workload.learn_spec(*spec, effects);
        }
    }

    fn apply_failure(site: &mut Site, id: Text, _: &mut Effects) {
        site.unlisted_allocations.remove(&id);
    }

    /// Only those that run an older version than the job's current one.
    fn held(site: &Site) -> Vec<(Text, Self::Reply)> {
        let workload = &site.workload;
        let with_older_spec = |allocation: &Arc<Allocation>| {
            let current = workload.current_spec(&allocation.job).map(|spec| spec.version);
            let spec = workload.spec_of(allocation).filter(|spec| Some(spec.version) != current)?;
            Some((allocation.id.clone(), (Listing::outranked([allocation]), Some(Box::new(Spec::clone(spec))))))
        };
        workload.allocations.iter().filter(|each| !each.is_terminal()).filter_map(with_older_spec).collect()
    }
}
