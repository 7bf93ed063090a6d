//! The picture that a tab draws above its table.

pub mod dependency_map;
pub mod lanes;
pub mod node_map;
pub mod raft;
