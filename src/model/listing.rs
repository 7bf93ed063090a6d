//! Rows with the Raft index at which they were read.

/// Rows as they stood at a Raft index.
#[derive(Clone, Debug)]
pub struct Listing<T> {
    pub index: u64,
    pub rows: Vec<T>,
}
