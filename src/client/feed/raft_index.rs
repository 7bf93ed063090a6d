//! Spares the polls whose answers only a Raft write can change, while there is none.

use crate::client::feed::prelude::*;

/// A cluster that was rebuilt may happen to be at the same index.
const LONGEST_SKIP: Duration = seconds(30);

pub struct IndexWatch {
    current: watch::Receiver<Option<u64>>,
    polled: Option<(u64, Instant)>,
}

impl IndexWatch {
    pub fn new(feed: &Feed) -> Self {
        Self { current: feed.raft_index.subscribe(), polled: None }
    }

    /// Since it last returned true. It always does while the index cannot be read.
    pub fn may_have_moved(&mut self) -> bool {
        let current = *self.current.borrow();
        let is_unmoved = self.polled.is_some_and(|(index, at)| Some(index) == current && at.elapsed() < LONGEST_SKIP);
        if !is_unmoved {
            self.polled = current.map(|index| (index, Instant::now()));
        }
        !is_unmoved
    }
}
