//! Rows with the Raft index at which they were read.

use std::sync::Arc;

/// Rows as they stood at a Raft index.
#[derive(Clone, Debug)]
pub struct Listing<T> {
    pub index: u64,
    pub rows: Vec<T>,
}

impl<T: Clone> Listing<T> {
    /// At index 0, so that whatever is read next replaces these rows.
    pub fn outranked<'a>(rows: impl IntoIterator<Item = &'a Arc<T>>) -> Self
    where
        T: 'a,
    {
        Self { index: 0, rows: rows.into_iter().map(|row| T::clone(row)).collect() }
    }
}
