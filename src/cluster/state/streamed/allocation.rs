//! Allocations.

use std::sync::Arc;

use super::kind::Streamed;
use crate::cluster::state::skew::Shift;
use crate::cluster::state::table::Row;
use crate::cluster::{Allocation, Effects, Listing, ObjectRef, Site, Skew, StreamEvent, Text, Time, shift_all};

impl Streamed for Allocation {
    fn held(site: &Site) -> Listing<Self> {
        // By job, as Nomad lists them: that packs smaller, and loads with fewer misses of the cache.
        let mut jobs: Vec<_> = site.workload.job_keys().collect();
        jobs.sort_unstable();
        Listing::outranked(jobs.into_iter().flat_map(|job| site.workload.of_job(job)))
    }

    fn replace_all(site: &mut Site, listing: Listing<Self>, effects: &mut Effects) {
        let edits = site.workload.allocations.replace(listing);
        site.workload.allocations_edited(edits, effects);
    }

    fn set(self, site: &mut Site, index: u64, _: Time, effects: &mut Effects) {
        let edit = site.workload.allocations.set(index, &self.id.clone(), Some(self));
        site.workload.allocations_edited(edit, effects);
    }

    fn describe(&self) -> StreamEvent {
        let latest = self.latest_event().map(|event| &event.message);
        StreamEvent::new("allocation", ObjectRef::allocation(self), Some(&self.job), &self.name, &self.status, latest)
    }
}

impl Row for Allocation {
    type Id = Text;

    fn id(&self) -> &Text {
        &self.id
    }

    fn inherit(&mut self, older: &Self) {
        self.plan_index = self.plan_index.max(older.plan_index);
        if self.job_version.is_none() && older.modify_index >= self.plan_index {
            self.job_version = older.job_version;
        }
        self.ports = self.ports.take().or_else(|| older.ports.clone());
        self.reserved = self.reserved.or(older.reserved);
        if self.tasks.is_none() && older.modify_index >= self.modify_index {
            self.tasks.clone_from(&older.tasks);
        }
    }
}

impl Shift for Allocation {
    fn shift(&mut self, by: Skew) {
        shift_all([&mut self.created, &mut self.modified], by);
        for task in self.tasks.iter_mut().flat_map(Arc::make_mut) {
            shift_all(task.events.iter_mut().map(|event| &mut event.at).chain(&mut task.started), by);
        }
    }
}
