//! What rules and causes ask about jobs, their allocations and their tasks.

pub mod allocations;
pub mod dependencies;
pub mod failures;
pub mod readers;
pub mod restart_loops;
pub mod runs;
pub mod slots;
pub mod tasks;
pub mod waits;
