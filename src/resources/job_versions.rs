//! A job's older versions, for the timeline.

use super::resource::Resource;
use crate::api::Result;
use crate::api::nomad::Region;
use crate::model::{Key, Skew, Spec, Time};
use crate::state::skew::shift_all;
use crate::state::{Effects, Site, TimelineEntry};

pub struct JobVersions;

impl Resource for JobVersions {
    type Reply = Vec<Spec>;

    async fn fetch(region: &Region, job: &Key) -> Result<Self::Reply> {
        region.job_versions(job).await
    }

    fn affects(site: &Site, job: &Key, effects: &mut Effects) {
        site.workload.touch_job(job, effects);
    }

    fn shift(versions: &mut Self::Reply, by: Skew) {
        shift_all(versions.iter_mut().map(|spec| &mut spec.job), by);
    }

    fn apply(site: &mut Site, job: Key, versions: Self::Reply, _: Time, effects: &mut Effects) {
        let entry = |spec: &Spec| TimelineEntry::of_job_version(&job, spec.version, spec.job.submitted);
        effects.timeline_entries.extend(versions.iter().map(entry));
        site.workload.histories.insert(job);
    }
}
