//! The actions. Each is one file with its plan, its read-back, its menu entry and its command line, and one line below.

use super::definition::Definition;

macro_rules! actions {
    ($($module:ident,)*) => {
        $(pub mod $module;)*

        pub static DEFINITIONS: &[&Definition] = &[$(&$module::DEFINITION),*];
    };
}

// In the order of the menu.
actions! {
    restart,
    signal,
    reschedule,
    exec,
    start,
    run_now,
    dispatch,
    restart_job,
    evaluate,
    scale,
    revert,
    promote,
    fail_deployment,
    stop,
    cancel_drain,
    eligibility,
    drain,
    purge,
    maintenance,
    force_leave,
    remove_peer,
    transfer_leadership,
    collect_garbage,
    reregister,
    deregister,
    save_snapshot,
    restore_snapshot,
}
