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
    evaluate,
    scale,
    revert,
    promote,
    fail_deployment,
    stop,
    cancel_drain,
    eligibility,
    drain,
    remove_peer,
    transfer_leadership,
    reregister,
    deregister,
    save_snapshot,
    restore_snapshot,
}
