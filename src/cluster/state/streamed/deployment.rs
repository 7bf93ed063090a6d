//! Deployments.

use super::kind::Streamed;
use crate::cluster::state::scheduling::OfJob;
use crate::cluster::state::skew::Shift;
use crate::cluster::state::table::{Edit, Row};
use crate::cluster::{
    Deployment, Effects, Key, Listing, ObjectRef, Site, Skew, Source, StreamEvent, Text, Time, TimelineEntry, shift_all,
};

impl Streamed for Deployment {
    fn held(site: &Site) -> Listing<Self> {
        Listing::outranked(site.workload.deployments.iter())
    }

    fn replace_all(site: &mut Site, listing: Listing<Self>, effects: &mut Effects) {
        site.workload.deployments.replace(listing, effects);
    }

    fn set(self, site: &mut Site, index: u64, at: Time, effects: &mut Effects) {
        // Events that the stream replays before the first list are old, and carry no time of their own.
        let is_live_change = site.coverage.check(Source::Deployments, at).is_ok();
        let edit = site.workload.deployments.set(index, &self.id.clone(), Some(self), effects);
        if let Some(Edit { before: Some(before), after: Some(after) }) = edit
            && is_live_change
            && before.status != after.status
        {
            effects.timeline_entries.push(TimelineEntry::of_deployment(&after, at));
        }
    }

    fn describe(&self) -> StreamEvent {
        let object = ObjectRef::Deployment(self.id.clone());
        StreamEvent::new("deployment", object, Some(&self.job), &self.job.name, &self.status, Some(&self.description))
    }
}

impl Row for Deployment {
    type Id = Text;

    fn id(&self) -> &Text {
        &self.id
    }
}

impl OfJob for Deployment {
    fn job(&self) -> &Key {
        &self.job
    }
}

impl Shift for Deployment {
    fn shift(&mut self, by: Skew) {
        shift_all(&mut self.progress_by, by);
    }
}
