//! Client nodes.

use super::kind::Streamed;
use crate::cluster::state::skew::Shift;
use crate::cluster::state::table::Row;
use crate::cluster::{Effects, Listing, Node, ObjectRef, Site, Skew, StreamEvent, Text, Time, shift_all};

impl Streamed for Node {
    fn held(site: &Site) -> Listing<Self> {
        Listing::outranked(site.workload.nodes.iter())
    }

    fn replace_all(site: &mut Site, listing: Listing<Self>, effects: &mut Effects) {
        let edits = site.workload.nodes.replace(listing);
        site.workload.nodes_edited(edits, effects);
    }

    fn set(self, site: &mut Site, index: u64, _: Time, effects: &mut Effects) {
        // What probes showed before it went down says nothing of it once it is back.
        if !self.is_ready() {
            site.heartbeats.remove(&self.id);
        }
        let edit = site.workload.nodes.set(index, &self.id.clone(), Some(self));
        site.workload.nodes_edited(edit, effects);
    }

    fn describe(&self) -> StreamEvent {
        let latest = self.events().last().map(|event| &event.message);
        StreamEvent::new("node", ObjectRef::node(self), None, &self.name, &self.status, latest)
    }
}

impl Row for Node {
    type Id = Text;

    fn id(&self) -> &Text {
        &self.id
    }

    fn inherit(&mut self, older: &Self) {
        for old in older.drivers.iter().filter(|driver| driver.has_worked) {
            match self.drivers.iter_mut().find(|driver| driver.name == old.name) {
                Some(driver) => driver.has_worked = true,
                None if !old.healthy => self.drivers.push(old.clone()),
                None => {}
            }
        }
        self.capacity = self.capacity.or(older.capacity);
        match &mut self.detail {
            // After a change of status the old events would mislead, so the detail is left to be read again.
            None if (&self.status, self.eligible, self.draining) == (&older.status, older.eligible, older.draining) => {
                self.detail.clone_from(&older.detail);
            }
            // A client drops these attributes while its Consul agent is away, which is when they matter.
            Some(detail) if detail.consul.is_none() => detail.consul = older.consul().cloned(),
            _ => {}
        }
    }
}

impl Shift for Node {
    fn shift(&mut self, by: Skew) {
        let events = self.detail.iter_mut().flat_map(|detail| &mut detail.events).map(|event| &mut event.at);
        let drivers = self.drivers.iter_mut().flat_map(|driver| &mut driver.failing_since);
        shift_all(events.chain(drivers).chain(&mut self.drain_began), by);
    }
}
