//! Nomad's and Consul's objects: only what a rule or a screen reads, and never a job's secrets.

mod agent;
mod allocation;
mod capacity;
mod changes;
mod constraint;
mod dependency;
mod job;
mod node;
mod prediction;
mod raft;
mod registration;
mod schedule;
mod scheduling;
mod status;
mod template;
mod what_if;

pub use agent::*;
pub use allocation::*;
pub use capacity::*;
pub use changes::*;
pub use constraint::*;
pub use dependency::*;
pub use job::*;
pub use node::*;
pub use prediction::*;
pub use raft::*;
pub use registration::*;
pub use schedule::*;
pub use scheduling::*;
pub use status::*;
pub use template::*;
pub use what_if::*;
