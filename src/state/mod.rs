//! What is known of each cluster: tables, indexes, freshness and bounded history.
//!
//! The large tables are persistent maps, so a copy for the screen costs next to nothing.

mod cluster;
mod effects;
mod expectation;
mod group_health;
mod health;
mod history;
mod index;
mod latency;
mod lineage;
mod pulse;
mod raft;
mod registry;
mod retell;
mod scheduling;
mod sight;
mod site;
mod skew;
mod streamed;
mod table;
mod timeline;
pub mod trend;
mod update;
mod workload;

pub use cluster::Cluster;
pub use effects::{Effects, Unit};
pub use expectation::{Roll, Unreadable};
pub use group_health::{GroupHealth, HealthCounts};
pub use health::{AllocationHealth, Problem, RUNNING_AFTER_CRASH};
pub use history::History;
pub use pulse::Pulse;
pub use raft::{Election, Server};
pub use sight::{Blind, Currency};
pub use site::Site;
pub use streamed::StreamEvent;
pub use timeline::{Moment, Timeline, Topic};
pub use workload::CALM;

/// A persistent map with a randomly seeded hash that is quicker than the standard one.
type Map<K, V> = imbl::GenericHashMap<K, V, foldhash::fast::RandomState, imbl::shared_ptr::DefaultSharedPtr>;
