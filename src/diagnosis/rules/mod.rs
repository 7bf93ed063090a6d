//! The rules. Each is one file with its prose, its check, its remedies and its tests, and names no other.

pub mod advertise_unreachable;
pub mod alloc_index_duplicate;
pub mod alloc_stuck_pending;
pub mod alloc_wont_stop;
pub mod batch_failing;
pub mod check_failing;
pub mod consul_agent_failed;
pub mod consul_agent_out_of_sync;
pub mod consul_connection_limit;
pub mod consul_member_unlisted;
pub mod consul_node_critical;
pub mod control_plane_slow;
pub mod credential_expiring;
pub mod deployment_stuck;
pub mod drain_stuck;
pub mod driver_unhealthy;
pub mod eval_backlog;
pub mod eval_failing;
pub mod fingerprint_missing;
pub mod group_unhealthy;
pub mod heartbeat_storm;
pub mod leader_changed;
pub mod leader_flapping;
pub mod leader_not_answering;
pub mod no_leader;
pub mod node_down;
pub mod node_failing;
pub mod node_flapping;
pub mod node_id_duplicate;
pub mod node_left_ineligible;
pub mod node_overcommitted;
pub mod node_unreachable;
pub mod periodic_overdue;
pub mod placement_blocked;
pub mod plan_rejected;
mod prelude;
pub mod raft_peer_dead;
pub mod raft_peer_missing;
pub mod raft_peer_shared;
pub mod raft_slow;
pub mod region_unreachable;
pub mod replication_stalled;
pub mod restart_storm;
pub mod server_errors;
pub mod server_limit_reached;
pub mod service_address_mismatch;
pub mod service_down;
pub mod service_duplicate;
pub mod service_missing;
pub mod service_orphan;
pub mod service_zero_port;
pub mod split_brain;
pub mod state_diverged;
pub mod state_replaced;
pub mod task_restart_loop;
pub mod template_failing;
pub mod template_stale;
pub mod vault_unavailable;
pub mod version_skew;
pub mod voters_missing;

use crate::diagnosis::prelude::*;

/// In the order of the documentation.
pub static RULES: &[&Rule] = &[
    &group_unhealthy::RULE,
    &service_down::RULE,
    &service_missing::RULE,
    &service_zero_port::RULE,
    &service_orphan::RULE,
    &service_duplicate::RULE,
    &service_address_mismatch::RULE,
    &check_failing::RULE,
    &template_stale::RULE,
    &template_failing::RULE,
    &no_leader::RULE,
    &leader_changed::RULE,
    &leader_flapping::RULE,
    &raft_peer_dead::RULE,
    &raft_peer_missing::RULE,
    &voters_missing::RULE,
    &raft_peer_shared::RULE,
    &state_replaced::RULE,
    &state_diverged::RULE,
    &split_brain::RULE,
    &region_unreachable::RULE,
    &replication_stalled::RULE,
    &control_plane_slow::RULE,
    &raft_slow::RULE,
    &server_errors::RULE,
    &server_limit_reached::RULE,
    &leader_not_answering::RULE,
    &advertise_unreachable::RULE,
    &version_skew::RULE,
    &credential_expiring::RULE,
    &consul_agent_failed::RULE,
    &consul_agent_out_of_sync::RULE,
    &consul_member_unlisted::RULE,
    &consul_connection_limit::RULE,
    &consul_node_critical::RULE,
    &node_unreachable::RULE,
    &node_down::RULE,
    &heartbeat_storm::RULE,
    &node_flapping::RULE,
    &node_id_duplicate::RULE,
    &node_failing::RULE,
    &node_overcommitted::RULE,
    &driver_unhealthy::RULE,
    &fingerprint_missing::RULE,
    &drain_stuck::RULE,
    &node_left_ineligible::RULE,
    &placement_blocked::RULE,
    &eval_backlog::RULE,
    &eval_failing::RULE,
    &plan_rejected::RULE,
    &deployment_stuck::RULE,
    &task_restart_loop::RULE,
    &restart_storm::RULE,
    &batch_failing::RULE,
    &periodic_overdue::RULE,
    &vault_unavailable::RULE,
    &alloc_stuck_pending::RULE,
    &alloc_wont_stop::RULE,
    &alloc_index_duplicate::RULE,
];

/// Stored configs and recordings may still name these. `group-unhealthy` says all that they did.
pub const REMOVED: [&str; 2] = ["job-under-replicated", "system-job-missing"];

pub fn named(name: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| *rule.id == *name)
}

/// The rule of a recorded finding, under the name that it had then.
pub fn stored_id(name: &str) -> RuleId {
    let removed = || RuleId::new(REMOVED.into_iter().find(|removed| *removed == name).unwrap_or("unknown-rule"));
    named(name).map_or_else(removed, |rule| rule.id)
}

pub fn of(provider: Provider) -> impl Iterator<Item = &'static Rule> {
    RULES.iter().copied().filter(move |rule| rule.providers.contains(&provider))
}
