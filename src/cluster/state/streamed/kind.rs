//! What a streamed kind of object is made of.

use crate::cluster::state::skew::Shift;
use crate::cluster::state::table::Row;
use crate::cluster::{Effects, Listing, Site, StreamEvent, Time};

pub trait Streamed: Row + Shift {
    /// The table that holds it.
    fn held(site: &Site) -> Listing<Self>;

    /// Takes a read of the whole table.
    fn replace_all(site: &mut Site, listing: Listing<Self>, effects: &mut Effects);

    /// Takes one event, which came at this Raft index and time.
    fn set(self, site: &mut Site, index: u64, at: Time, effects: &mut Effects);

    /// For the list of recent events.
    fn describe(&self) -> StreamEvent;
}
