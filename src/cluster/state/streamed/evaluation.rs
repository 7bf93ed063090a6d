//! Evaluations.

use super::kind::Streamed;
use crate::cluster::state::scheduling::OfJob;
use crate::cluster::state::skew::Shift;
use crate::cluster::state::table::Row;
use crate::cluster::{
    Effects, Evaluation, Key, Listing, MOST_EVALUATIONS, ObjectRef, Scope, Site, Skew, StreamEvent, Text, Time,
    shift_all,
};

impl Streamed for Evaluation {
    fn held(site: &Site) -> Listing<Self> {
        Listing::outranked(site.workload.evaluations.iter())
    }

    fn replace_all(site: &mut Site, listing: Listing<Self>, effects: &mut Effects) {
        let (workload, are_cut) = (&mut site.workload, listing.rows.len() >= MOST_EVALUATIONS);
        if std::mem::replace(&mut workload.evaluations_are_cut, are_cut) != are_cut {
            effects.scopes.extend(workload.job_keys().cloned().map(Scope::Job));
        }
        workload.evaluations.replace(listing, effects);
    }

    fn set(self, site: &mut Site, index: u64, _: Time, effects: &mut Effects) {
        site.workload.evaluations.set(index, &self.id.clone(), Some(self).filter(Self::is_worth_keeping), effects);
    }

    fn describe(&self) -> StreamEvent {
        let object = ObjectRef::Evaluation(self.id.clone());
        StreamEvent::new("evaluation", object, Some(&self.job), &self.job.name, &self.status, Some(&self.trigger))
    }
}

impl Row for Evaluation {
    type Id = Text;

    fn id(&self) -> &Text {
        &self.id
    }
}

impl OfJob for Evaluation {
    fn job(&self) -> &Key {
        &self.job
    }
}

impl Shift for Evaluation {
    fn shift(&mut self, by: Skew) {
        shift_all(self.not_before.iter_mut().chain([&mut self.created]), by);
    }
}
