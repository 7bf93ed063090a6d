//! The limit on what is read from one file.

/// Of what one file unpacks to.
pub const LARGEST_INPUT: u64 = 4 << 30;
