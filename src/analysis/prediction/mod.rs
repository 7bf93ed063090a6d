//! What a change would do.

pub mod placement;
