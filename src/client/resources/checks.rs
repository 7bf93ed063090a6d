//! The results of an allocation's checks in Nomad's own registry, without their output, which may hold secrets.

use crate::client::resources::prelude::*;

pub struct AllocationChecks;

impl Resource for AllocationChecks {
    type Reply = Vec<CheckResult>;

    const URGENT_PRIORITY: Priority = Priority::Checks;

    async fn fetch(region: &Region, allocation: &Text) -> Result<Self::Reply> {
        let results = region.checks(allocation).await?;
        Ok(results.into_iter().map(|result| CheckResult { output: Text::default(), ..result }).collect())
    }

    fn affects(_: &Site, allocation: &Text, effects: &mut Effects) {
        effects.allocations.push(allocation.clone());
        effects.registrants.push(allocation.clone());
    }

    fn apply(site: &mut Site, allocation: Text, results: Self::Reply, at: Time, _: &mut Effects) {
        site.checks.insert(allocation, (at, results.into()));
    }

    fn apply_failure(site: &mut Site, allocation: Text, _: &mut Effects) {
        site.checks.remove(&allocation);
    }

    fn held(site: &Site) -> Vec<(Text, Self::Reply)> {
        site.checks.iter().map(|(allocation, (_, results))| (allocation.clone(), results.to_vec())).collect()
    }
}
