//! The rules. Each is one file with its prose, its check, its remedies and its tests, and one line in the list below.

use crate::cluster::Provider;
use crate::diagnosis::rule::Rule;

macro_rules! rules {
    ($($module:ident,)*) => {
        $(pub mod $module;)*

        pub static RULES: &[&Rule] = &[$(&$module::RULE),*];
    };
}

// In the order of the documentation.
rules! {
    group_unhealthy,
    service_down,
    service_missing,
    service_zero_port,
    service_orphan,
    service_duplicate,
    service_address_mismatch,
    check_failing,
    template_stale,
    template_failing,
    no_leader,
    leader_changed,
    leader_flapping,
    raft_peer_dead,
    raft_peer_missing,
    raft_peer_shared,
    state_replaced,
    split_brain,
    region_unreachable,
    replication_stalled,
    control_plane_slow,
    version_skew,
    credential_expiring,
    consul_agent_failed,
    consul_agent_out_of_sync,
    consul_connection_limit,
    consul_node_critical,
    node_unreachable,
    node_down,
    heartbeat_storm,
    node_flapping,
    node_id_duplicate,
    node_failing,
    node_overcommitted,
    driver_unhealthy,
    fingerprint_missing,
    drain_stuck,
    node_left_ineligible,
    placement_blocked,
    eval_backlog,
    eval_failing,
    job_under_replicated,
    system_job_missing,
    deployment_stuck,
    task_restart_loop,
    restart_storm,
    batch_failing,
    periodic_overdue,
    vault_unavailable,
    alloc_stuck_pending,
    alloc_wont_stop,
    alloc_index_duplicate,
}

pub fn named(name: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| *rule.id == *name)
}

pub fn of(provider: Provider) -> impl Iterator<Item = &'static Rule> {
    RULES.iter().copied().filter(move |rule| rule.providers.contains(&provider))
}
