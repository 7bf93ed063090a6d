//! Rows with the Raft index at which they were read.

use serde::{Deserialize, Serialize};

/// Rows as they stood at a Raft index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing<T> {
    pub index: u64,
    pub rows: Vec<T>,
}
