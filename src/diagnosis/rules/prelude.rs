//! What rules are written with: the types of the diagnosis, and the questions that several rules ask.

pub use crate::diagnosis::context::command;
pub use crate::diagnosis::graph::{
    link_to_consul_agent, link_to_consul_node, link_to_election, links_of_slot, links_to_advertisers, links_to_node,
    links_to_scheduler, links_to_servers,
};
pub use crate::diagnosis::jobs::failures::{TaskFailure, is_download, is_well};
pub use crate::diagnosis::jobs::runs::{Run, allocations_with_runs, latest_runs, reported_as};
pub use crate::diagnosis::jobs::tasks::{
    active_job, await_troubled, awaited, described, has_never_started, ready_node, running_prestart,
};
pub use crate::diagnosis::nodes::hosts::{
    AN_HOUR, SHORTLY, disk_fault, memory_fault, overcommitted, recent_changes, usage,
};
pub use crate::diagnosis::nodes::losses::Losses;
pub use crate::diagnosis::nodes::outages::{
    is_storm, latest_storm, limit_to_logs, longest_ttl, outages, what_they_share,
};
pub use crate::diagnosis::placement::scheduling::{down_nodes, is_short, shortfalls};
pub use crate::diagnosis::prelude::*;
pub use crate::diagnosis::servers::{MovedServer, askable, is_cut_off, list_peers, moved_here, own_state};
pub use crate::diagnosis::services::consul_agents::{
    agent_state, awaits_consul, entries_by_node, held_up, out_of_discovery, own_report,
};
pub use crate::diagnosis::services::registrations::{
    bad_entry, missing_subject, owners_services, parent_of, registration_delay, sync_time, wrong_entry,
};
pub use crate::diagnosis::services::template_queries::{Changes, QueryResult};
