//! Observations and events as text, JSON, Markdown and metrics.

mod audited;
pub mod capacity;
pub mod catalogue;
pub mod changes;
pub mod details;
pub mod follow;
pub mod json;
pub mod markdown;
pub mod metrics;
mod not_checked_watch;
pub mod plan;
mod prediction;
mod prelude;
pub mod rows;
pub mod story;
pub mod targets;
pub mod text;
pub mod top;
pub mod why;

pub use self::audited::with_actions;
pub use self::not_checked_watch::NotCheckedWatch;

use crate::report::prelude::*;

/// The values are `check`'s exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Ok = 0,
    Warning = 1,
    Critical = 2,
    Unknown = 3,
}

impl Status {
    pub fn of(observation: &Observation) -> Self {
        match () {
            () if observation.confirmed(Severity::Critical) > 0 => Self::Critical,
            () if observation.confirmed(Severity::Warning) > 0 => Self::Warning,
            () if observation.has_looked() && observation.suspected_outage().is_none() => Self::Ok,
            () => Self::Unknown,
        }
    }

    fn word(self) -> &'static str {
        self.into()
    }
}

/// One line of `watch`.
pub enum Line {
    Event(EngineEvent),
    NotChecked(NotChecked),
    CheckedAgain(NotChecked),
}
