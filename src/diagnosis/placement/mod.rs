//! Where a group fits, and what a change would do.

pub mod fit;
pub mod prediction;
pub mod scheduling;
