//! The actions. Each is one file with its plan, its read-back, its menu entry and its command line, and one line below.

pub mod cancel_drain;
pub mod collect_garbage;
pub mod deregister;
pub mod dispatch;
pub mod drain;
pub mod edit;
pub mod eligibility;
pub mod evaluate;
pub mod exec;
pub mod fail_deployment;
pub mod force_leave;
pub mod intention;
pub mod maintenance;
pub mod pause_deployment;
mod prelude;
pub mod promote;
pub mod purge;
pub mod release_claim;
pub mod remove_peer;
pub mod reregister;
pub mod reschedule;
pub mod restart;
pub mod restart_job;
pub mod restore_snapshot;
pub mod resume_broker;
pub mod retry;
pub mod revert;
pub mod run_action;
pub mod run_now;
pub mod save_snapshot;
pub mod scale;
pub mod set;
pub mod set_key;
pub mod set_variable;
pub mod signal;
pub mod start;
pub mod stop;
pub mod test_connection;
pub mod transfer_leadership;

use super::definition::Definition;

/// In the order of the menu.
pub static DEFINITIONS: &[&Definition] = &[
    &retry::DEFINITION,
    &resume_broker::DEFINITION,
    &set_variable::DEFINITION,
    &set_key::DEFINITION,
    &release_claim::DEFINITION,
    &restart::DEFINITION,
    &signal::DEFINITION,
    &reschedule::DEFINITION,
    &exec::DEFINITION,
    &test_connection::DEFINITION,
    &start::DEFINITION,
    &run_now::DEFINITION,
    &dispatch::DEFINITION,
    &restart_job::DEFINITION,
    &evaluate::DEFINITION,
    &scale::DEFINITION,
    &revert::DEFINITION,
    &promote::DEFINITION,
    &fail_deployment::DEFINITION,
    &pause_deployment::DEFINITION,
    &set::DEFINITION,
    &edit::DEFINITION,
    &run_action::DEFINITION,
    &stop::DEFINITION,
    &cancel_drain::DEFINITION,
    &eligibility::DEFINITION,
    &drain::DEFINITION,
    &purge::DEFINITION,
    &maintenance::DEFINITION,
    &intention::DEFINITION,
    &force_leave::DEFINITION,
    &remove_peer::DEFINITION,
    &transfer_leadership::DEFINITION,
    &collect_garbage::DEFINITION,
    &reregister::DEFINITION,
    &deregister::DEFINITION,
    &save_snapshot::DEFINITION,
    &restore_snapshot::DEFINITION,
];
