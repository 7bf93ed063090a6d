//! What rules and causes ask about jobs, their allocations and their tasks.

pub mod dependencies;
pub mod runs;
pub mod tasks;
pub mod failures;
pub mod slots;
