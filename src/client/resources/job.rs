//! A job with its current specification. A listing with no rows means that the job does not exist.

use crate::client::resources::prelude::*;

pub struct CurrentJob;

impl Resource for CurrentJob {
    type Reply = Listing<Spec>;

    async fn fetch(region: &Region, job: &Key) -> Result<Self::Reply> {
        region.job(job).await
    }

    fn affects(site: &Site, job: &Key, effects: &mut Effects) {
        site.workload.touch_job(job, effects);
    }

    fn shift(listing: &mut Self::Reply, by: Skew) {
        shift_all(listing.rows.iter_mut().map(|spec| &mut spec.job), by);
    }

    fn apply(site: &mut Site, job: Key, mut listing: Self::Reply, _: Time, effects: &mut Effects) {
        site.workload.set_job(listing.index, &job, listing.rows.pop(), effects);
    }

    fn held(site: &Site) -> Vec<(Key, Self::Reply)> {
        let current = |job: &Key| Some((job.clone(), Listing::outranked([site.workload.current_spec(job)?])));
        site.workload.job_keys().filter_map(current).collect()
    }
}
