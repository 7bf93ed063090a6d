//! From the state to signals, and from findings to incidents with ranked causes.

pub mod causes;
pub mod changes;
pub mod context;
pub mod graph;
pub mod incidents;
pub mod jobs;
pub mod nodes;
pub mod observation;
pub mod placement;
mod prelude;
pub mod rule;
pub mod rules;
pub mod servers;
pub mod services;
pub mod usage;
pub mod verdict;
pub mod why;
