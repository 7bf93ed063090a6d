//! Snapshots and events as text, JSON, Markdown and metrics.

mod audited;
pub mod catalogue;
mod gap_watch;
pub mod json;
pub mod markdown;
pub mod metrics;
pub mod plan;
pub mod text;

pub use self::audited::with_actions;
pub use self::gap_watch::GapWatch;
use crate::engine::{Event, Snapshot};
use crate::model::{Gap, Severity};

/// The values are `check`'s exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok = 0,
    Warning = 1,
    Critical = 2,
    Unknown = 3,
}

impl Status {
    pub fn of(snapshot: &Snapshot) -> Self {
        match () {
            () if snapshot.confirmed(Severity::Critical) > 0 => Self::Critical,
            () if snapshot.confirmed(Severity::Warning) > 0 => Self::Warning,
            () if snapshot.sees_everything() && snapshot.suspected_outage().is_none() => Self::Ok,
            () => Self::Unknown,
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Critical => "critical",
            Self::Unknown => "unknown",
        }
    }
}

/// One line of `watch`.
pub enum Line {
    Event(Event),
    NotChecked(Gap),
    CheckedAgain(Gap),
}
