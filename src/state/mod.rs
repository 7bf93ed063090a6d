//! What is known of each cluster: tables, indexes, freshness and bounded history.
//!
//! The large tables are persistent maps, so a copy for the screen costs next to nothing.

pub mod as_inputs;
mod cluster;
pub mod continuity;
pub mod coverage;
mod effects;
pub mod expected_services;
mod group_health;
mod health;
pub mod heartbeats;
mod history;
mod index;
mod latency;
mod raft;
pub mod recent_events;
mod registry;
mod scheduling;
mod site;
mod skew;
mod table;
mod timeline;
pub mod trend;
mod update;
mod workload;

pub use self::coverage::Blind;
pub use self::coverage::Currency;
pub use self::expected_services::Roll;
pub use self::expected_services::Unreadable;
pub use self::heartbeats::Pulse;
pub use self::recent_events::StreamEvent;
pub use cluster::Cluster;
pub use effects::Effects;
pub use effects::Unit;
pub use group_health::GroupHealth;
pub use group_health::HealthCounts;
pub use health::AllocationHealth;
pub use health::Problem;
pub use health::RUNNING_AFTER_CRASH;
pub use history::History;
pub use raft::Election;
pub use raft::Server;
pub use site::Site;
pub use timeline::Moment;
pub use timeline::Timeline;
pub use timeline::Topic;
pub use workload::CALM;

/// A persistent map with a randomly seeded hash that is quicker than the standard one.
type Map<K, V> = imbl::GenericHashMap<K, V, foldhash::fast::RandomState, imbl::shared_ptr::DefaultSharedPtr>;
