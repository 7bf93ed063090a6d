//! What is known of each cluster: tables, indexes, freshness and bounded history.
//!
//! The large tables are copied on write, in shards, so a copy for the screen costs next to nothing.

mod agents;
mod booking;
mod change_log;
mod cluster;
mod continuity;
mod coverage;
mod effects;
mod expected_services;
mod group_health;
mod health;
mod health_counts;
mod heartbeats;
mod history;
mod index;
mod latency;
mod log_facts;
mod logged;
mod map;
mod raft;
mod recent_events;
mod registry;
mod scheduling;
mod site;
mod skew;
mod streamed;
mod table;
mod timeline;
mod timeline_folding;
mod trend;
mod update;
mod workload;

pub use booking::Booking;
pub use change_log::{ChangeKind, ChangeLog, ChangeRecord};
pub use cluster::{Cluster, find_site};
pub use coverage::{Freshness, Unreadable};
pub use effects::{Changed, Effects, Scope};
pub use expected_services::{ExpectedServices, UnknownReason};
pub use group_health::GroupHealth;
pub use health::{AllocationHealth, RUNNING_AFTER_CRASH, UnhealthyReason};
pub use health_counts::{HealthCounts, JobHealth};
pub use heartbeats::Heartbeats;
pub use history::SiteHistory;
pub use latency::Latency;
pub use log_facts::LogFacts;
use map::Map;
pub use raft::{Election, Raft, Server};
pub use recent_events::StreamEvent;
pub use site::{KeptReply, Read, Site};
pub use skew::shift_all;
pub use timeline::{Burst, Timeline, TimelineEntry, Topic};
pub use timeline_folding::folded;
pub use trend::{SLOTS, Sample, Trend};
pub use workload::{STABLE_FOR, Workload};

/// For jobs or services. A few stay on the engine's own thread, as all do but after a full read.
pub fn in_parallel<T: Ord + Send>(mut items: Vec<T>) -> impl rayon::iter::ParallelIterator<Item = T> {
    use rayon::prelude::*;

    const WORTH_A_THREAD: usize = 800;
    // By name they lie in memory as they were read.
    items.sort_unstable();
    let least = if items.len() < WORTH_A_THREAD { WORTH_A_THREAD } else { 1 };
    items.into_par_iter().with_min_len(least).with_max_len(least.max(64))
}
