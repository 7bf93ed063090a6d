//! What is known of each cluster: tables, indexes, freshness and bounded history.
//!
//! The large tables are persistent maps, so a copy for the screen costs next to nothing.

pub mod agents;
mod booking;
pub mod cluster;
mod continuity;
pub mod coverage;
mod effects;
pub mod expected_services;
mod group_health;
mod health;
pub mod health_counts;
pub mod heartbeats;
mod history;
mod index;
mod latency;
pub mod log_facts;
mod logged;
mod raft;
pub mod recent_events;
mod registry;
mod scheduling;
mod site;
pub mod skew;
mod table;
mod timeline;
mod timeline_folding;
pub mod trend;
mod update;
mod workload;

pub use booking::Booking;
pub use cluster::Cluster;
pub use effects::{Changed, Effects, Scope};
pub use group_health::GroupHealth;
pub use health::{AllocationHealth, Problem, RUNNING_AFTER_CRASH};
pub use history::History;
pub use latency::Latency;
pub use raft::{Election, Server};
pub use site::{KeptReply, Read, Site};
pub use timeline::{Timeline, TimelineEntry, Topic};
pub use timeline_folding::folded;
pub use workload::STABLE_FOR;

pub use self::coverage::{Freshness, Unreadable};
pub use self::expected_services::{ExpectedServices, UnknownReason};
pub use self::health_counts::HealthCounts;
pub use self::heartbeats::Heartbeats;
pub use self::recent_events::StreamEvent;

/// A persistent map with a randomly seeded hash that is quicker than the standard one.
type Map<K, V> = imbl::GenericHashMap<K, V, foldhash::fast::RandomState, imbl::shared_ptr::DefaultSharedPtr>;
