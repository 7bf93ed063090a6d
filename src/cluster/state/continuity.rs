//! Notices when a region's state stops being a continuation of what we knew, and keeps what was lost.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::workload::Workload;
use crate::cluster::{Job, JobType, Key, Listing, Text, Time, counted};

/// Jobs that vanished in a break of the region's history.
#[derive(Clone, Debug)]
pub struct StateLoss {
    pub at: Time,
    /// Each with a description of what it was.
    pub vanished: BTreeMap<Key, Text>,
    /// The jobs table's index, if it went back.
    pub rewound: Option<(u64, u64)>,
    /// Jobs appeared that claim to be older than our last list.
    pub has_older_jobs: bool,
}

#[derive(Clone, Default)]
pub struct Continuity {
    pub state_loss: Option<StateLoss>,
    pub keys: BTreeSet<Text>,
    /// When every signing key was last exchanged for another. A rotation keeps the old ones.
    pub rekeyed: Option<Time>,
    /// The highest index at which the jobs table was seen to change.
    jobs_index: u64,
}

impl Continuity {
    pub(super) fn observe_keys(&mut self, keys: BTreeSet<Text>, at: Time) {
        if !keys.is_empty() {
            if !self.keys.is_empty() && self.keys.is_disjoint(&keys) {
                self.rekeyed = Some(at);
            }
            self.keys = keys;
        }
    }

    pub(super) fn observe_job_event(&mut self, index: u64) {
        self.jobs_index = self.jobs_index.max(index);
    }

    /// A stop or a purge accounts for a job's absence, even if its event comes after the list.
    pub(super) fn excuse(&mut self, job: &Key) {
        if let Some(state_loss) = &mut self.state_loss {
            state_loss.vanished.remove(job);
        }
    }

    /// Call it before `listing` replaces the table.
    pub(super) fn compare(&mut self, workload: &Workload, listing: &Listing<Job>, at: Time) {
        let before = std::mem::replace(&mut self.jobs_index, listing.index);
        let listed: HashSet<&Key> = listing.rows.iter().map(|job| &job.key).collect();
        let is_lasting =
            |job: &Job| !job.stopped && (job.is_parent || job.kind == JobType::Service || job.kind == JobType::System);
        let absent = workload.jobs.iter().filter(|job| !listed.contains(&job.key) && is_lasting(job));
        let absent = absent.filter(|job| !workload.deregistered.contains_key(&job.key));
        let absent = absent.filter(|job| !workload.jobs.changed_after(&job.key, listing.index));
        let vanished: BTreeMap<_, _> = absent.map(|job| (job.key.clone(), describe(workload, job))).collect();
        if !vanished.is_empty() {
            let is_older_job = |job: &Job| job.create_index <= before && workload.jobs.get(&job.key).is_none();
            let rewound = (listing.index < before).then_some((before, listing.index));
            self.state_loss =
                Some(StateLoss { at, vanished, rewound, has_older_jobs: listing.rows.iter().any(is_older_job) });
        }
    }
}

fn describe(workload: &Workload, job: &Job) -> Text {
    let size = workload.current_spec(&job.key).map(|spec| {
        let count = spec.groups.iter().map(|group| group.count).fold(0, u64::saturating_add);
        format!(", version {}, {}", spec.version, counted(count.try_into().unwrap_or(usize::MAX), "instance"))
    });
    format!("{}{}", job.kind, size.unwrap_or_default()).into()
}
