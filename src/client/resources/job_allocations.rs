//! The allocations of one job, with their job versions and task states.

use crate::client::resources::prelude::*;

pub struct JobAllocations;

impl Resource for JobAllocations {
    type Reply = Listing<Allocation>;

    async fn fetch(region: &Region, job: &Key) -> Result<Self::Reply> {
        region.job_allocations(job).await
    }

    fn affects(site: &Site, job: &Key, effects: &mut Effects) {
        site.workload.touch_job(job, effects);
    }

    fn shift(listing: &mut Self::Reply, by: Skew) {
        shift_all(&mut listing.rows, by);
    }

    fn apply(site: &mut Site, job: Key, listing: Self::Reply, _: Time, effects: &mut Effects) {
        // The job itself is read at the same time, and either reply may come first.
        let job_read = site.reads.get(&Query::Job(job.clone())).map(|read| read.at);
        if job_read >= site.workload.deregistered.get(&job).copied() {
            site.workload.deregistered.remove(&job);
        }
        site.workload.set_job_allocations(&job, listing, effects);
    }
}
