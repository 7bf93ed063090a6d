//! Slim domain types: only what a rule or a screen reads, and never a job's secrets.

mod allocation;
mod failure;
mod finding;
mod ids;
mod input;
mod job;
mod listing;
mod node;
mod pattern;
mod query;
mod raft;
mod redaction;
mod registration;
mod rule_id;
mod scheduling;
mod severity;
mod status;
mod template;
mod text;
mod time;
mod tuning;

pub use allocation::*;
pub use failure::*;
pub use finding::*;
pub use ids::*;
pub use input::*;
pub use job::*;
pub use listing::*;
pub use node::*;
pub use pattern::*;
pub use raft::*;
pub use redaction::*;
pub use registration::*;
pub use rule_id::*;
pub use scheduling::*;
pub use severity::*;
pub use status::*;
pub use template::*;
pub use text::*;
pub use time::*;
pub use tuning::*;

pub use self::query::*;
