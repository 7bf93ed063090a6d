//! A job's versions, and what each changed.

use crate::client::resources::prelude::*;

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
        let version = |spec: Spec| JobVersion {
            number: spec.version,
            submitted: spec.job.submitted,
            stable: spec.stable,
            stopped: spec.job.stopped,
            changes: spec.changes,
        };
        let history: Vec<JobVersion> = versions.into_iter().map(version).collect();
        effects.timeline_entries.extend(history.iter().filter_map(|each| TimelineEntry::of_job_changes(&job, each)));
        site.workload.histories.insert(job, history.into());
    }

    fn held(site: &Site) -> Vec<(Key, Self::Reply)> {
        let spec = |key: &Key, JobVersion { number, submitted, stable, stopped, changes }| Spec {
            job: Job { key: key.clone(), submitted, stopped, ..Job::default() },
            version: number,
            stable,
            changes,
            ..Spec::default()
        };
        let histories = site.workload.histories.iter();
        histories.map(|(key, all)| (key.clone(), all.iter().map(|each| spec(key, each.clone())).collect())).collect()
    }
}
