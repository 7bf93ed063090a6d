//! Rows fed by both lists and events, which may overtake each other.
//!
//! Whatever the order of arrival, the update with the higher Raft index wins.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashSet;

use super::Map;
use crate::cluster::Listing;

pub trait Row: Clone + PartialEq {
    type Id: Hash + Eq + Clone;

    fn id(&self) -> &Self::Id;

    /// Fills in what this reading lacks from an older one of the same object.
    fn inherit(&mut self, _older: &Self) {}
}

/// A row before and after it changed.
pub struct Edit<R> {
    pub before: Option<Arc<R>>,
    pub after: Option<Arc<R>>,
}

#[derive(Clone)]
pub struct Table<R: Row> {
    rows: Map<R::Id, Arc<R>>,
    /// The last full list: events up to here are already in.
    listed_at: u64,
    /// Rows, deleted ones too, with an update that is newer than that list.
    newer: Map<R::Id, u64>,
}

impl<R: Row> Default for Table<R> {
    fn default() -> Self {
        Self { rows: Map::default(), listed_at: 0, newer: Map::default() }
    }
}

impl<R: Row> Table<R> {
    pub fn get(&self, id: &R::Id) -> Option<&Arc<R>> {
        self.rows.get(id)
    }

    /// In no fixed order.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<R>> {
        self.rows.values()
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// After a restore, indexes start lower: the old ones must not outrank them.
    pub fn forget_indexes(&mut self) {
        self.listed_at = 0;
        self.newer.clear();
    }

    /// An update of one object as of `index`; `None` if it does not exist.
    pub fn set(&mut self, index: u64, id: &R::Id, row: Option<R>) -> Option<Edit<R>> {
        if index < self.index_of(id) {
            return self.enrich(id, &row?);
        }
        self.newer.insert(id.clone(), index);
        self.write(id, row)
    }

    /// A read of the objects `covered`: those that it does not hold are gone.
    pub fn merge(&mut self, listing: Listing<R>, covered: impl IntoIterator<Item = R::Id>) -> Vec<Edit<R>> {
        let mut absent: HashSet<R::Id> = covered.into_iter().collect();
        let mut edits = Vec::new();
        for row in listing.rows {
            let id = row.id().clone();
            absent.remove(&id);
            edits.extend(self.set(listing.index, &id, Some(row)));
        }
        edits.extend(absent.iter().filter_map(|id| self.set(listing.index, id, None)));
        edits
    }

    /// A read of the whole table.
    pub fn replace(&mut self, listing: Listing<R>) -> Vec<Edit<R>> {
        let mut absent: HashSet<R::Id> = self.rows.keys().cloned().collect();
        let mut edits = Vec::new();
        self.rows.reserve(listing.rows.len().saturating_sub(self.rows.len()));
        // From the end, so that a long list gives its memory back as the table grows.
        let mut rows = listing.rows;
        rows.reverse();
        while let Some(row) = rows.pop() {
            if rows.len().is_multiple_of(4096) {
                rows.shrink_to_fit();
            }
            let id = row.id().clone();
            absent.remove(&id);
            let overtaken = listing.index < self.index_of(&id);
            edits.extend(if overtaken { self.enrich(&id, &row) } else { self.write(&id, Some(row)) });
        }
        absent.retain(|id| listing.index >= self.index_of(id));
        edits.extend(absent.iter().filter_map(|id| self.write(id, None)));
        self.listed_at = self.listed_at.max(listing.index);
        self.newer.retain(|_, index| *index > listing.index);
        edits
    }

    /// Whether a list at `index` is too old to speak for this row.
    pub fn changed_after(&self, id: &R::Id, index: u64) -> bool {
        self.index_of(id) > index
    }

    fn index_of(&self, id: &R::Id) -> u64 {
        self.newer.get(id).map_or(self.listed_at, |index| self.listed_at.max(*index))
    }

    fn enrich(&mut self, id: &R::Id, older: &R) -> Option<Edit<R>> {
        let mut row = R::clone(self.rows.get(id)?);
        row.inherit(older);
        self.write(id, Some(row))
    }

    fn write(&mut self, id: &R::Id, row: Option<R>) -> Option<Edit<R>> {
        let Some(mut row) = row else {
            return self.rows.remove(id).map(|before| Edit { before: Some(before), after: None });
        };
        if let Some(older) = self.rows.get(id) {
            row.inherit(older);
            if row == **older {
                return None;
            }
        }
        let after = Arc::new(row);
        Some(Edit { before: self.rows.insert(id.clone(), Arc::clone(&after)), after: Some(after) })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    impl Row for (u8, u8) {
        type Id = u8;

        fn id(&self) -> &u8 {
            &self.0
        }
    }

    fn truth(history: &[(u8, Option<u8>)]) -> Vec<(u8, u8)> {
        let latest: BTreeMap<_, _> = history.iter().copied().collect();
        latest.into_iter().filter_map(|(id, value)| Some((id, value?))).collect()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        /// Lists taken at any moment, landing at any moment of a complete stream, leave the truth.
        #[test]
        fn late_and_early_lists_never_undo_an_event(
            history in prop::collection::vec((0..5u8, prop::option::of(0..9u8)), 1..30),
            lists in prop::collection::vec((0..30usize, 0..30usize, any::<bool>()), 0..6),
        ) {
            let mut table = Table::default();
            for (position, (id, value)) in history.iter().enumerate() {
                table.set(position as u64 + 1, id, value.map(|value| (*id, value)));
                for (taken, _, whole) in lists.iter().filter(|list| list.1 == position) {
                    let taken = history.len().min(*taken);
                    let listing = Listing { index: taken as u64, rows: truth(&history[..taken]) };
                    if *whole { table.replace(listing) } else { table.merge(listing, 0..5) };
                }
            }
            let mut rows: Vec<_> = table.iter().map(|row| **row).collect();
            rows.sort_unstable();
            prop_assert_eq!(rows, truth(&history));
        }
    }

    #[test]
    fn a_restored_state_wins_once_indexes_are_forgotten() {
        let mut table = Table::default();
        table.set(90, &1, Some((1, 1)));
        table.forget_indexes();
        table.replace(Listing { index: 9, rows: vec![(2, 2)] });
        assert_eq!(table.iter().map(|row| **row).collect::<Vec<_>>(), [(2, 2)]);
    }
}
