//! One file for each kind in `with_streamed_kinds!`, and all that is done with any of them.

mod allocation;
mod deployment;
mod evaluation;
mod kind;
mod node;

use self::kind::Streamed;
use super::skew::{Shift, shift_all};
use crate::cluster::{
    Allocation, Change, Deployment, Effects, Evaluation, Node, Site, Skew, Source, Time, Update, with_streamed_kinds,
};

macro_rules! dispatch {
    ($($row:ident in $table:ident,)*) => {
        impl Site {
            /// `None` for an update that is no list of a streamed kind.
            pub(super) fn replace_table(&mut self, update: Update, effects: &mut Effects) -> Option<Source> {
                match update {
                    $(Update::$table(listing) => {
                        $row::replace_all(self, listing, effects);
                        Some(Source::$table)
                    })*
                    _ => None,
                }
            }

            pub(super) fn set_row(&mut self, index: u64, change: Change, at: Time, effects: &mut Effects) {
                match change {
                    $(Change::$row(row) => {
                        self.recent_events.add(row.describe(), index, at);
                        row.set(self, index, at, effects);
                    })*
                    _ => {}
                }
            }

            /// The list that would rebuild the table.
            pub fn listed(&self, source: Source) -> Option<Update> {
                match source {
                    $(Source::$table => Some(Update::$table($row::held(self))),)*
                    _ => None,
                }
            }
        }

        impl Shift for Change {
            fn shift(&mut self, by: Skew) {
                match self {
                    $(Self::$row(row) => row.shift(by),)*
                    Self::Job(spec) => spec.job.shift(by),
                    _ => {}
                }
            }
        }

        impl Shift for Update {
            fn shift(&mut self, by: Skew) {
                match self {
                    $(Self::$table(listing) => shift_all(&mut listing.rows, by),)*
                    Self::Jobs(listing) => shift_all(&mut listing.rows, by),
                    Self::Autopilot(servers) => shift_all(servers.iter_mut().flat_map(|server| &mut server.stable_since), by),
                    Self::Events(_, changes) => shift_all(changes, by),
                    _ => {}
                }
            }
        }
    };
}

with_streamed_kinds!(dispatch);
