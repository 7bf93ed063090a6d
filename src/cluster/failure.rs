//! Why something could not be read.

use crate::cluster::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// No connection came about, so nothing was sent.
    Unreachable,
    /// The request may have arrived, but no whole answer did.
    Interrupted,
    /// The agent answered, but could not reach the server or region behind it.
    NoPath,
    /// A wrong scheme, certificate or address: retrying does not help until someone changes it.
    Setup,
    Denied,
    NotFound,
    NoLeader,
    Throttled,
    /// Any other error status.
    Rejected,
    /// An answer that is malformed or past a limit.
    Garbled,
    /// A capture or a debug bundle holds no answer to it.
    NotCaptured,
}

/// One sentence with the cause and, where there is one, the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: Text,
}

const PROXY_CURE: &str = "if a proxy is on the way, turn its buffering off (nginx: proxy_buffering off)";

impl Failure {
    pub fn stream_held_back(symptom: &str) -> Self {
        Self::new(FailureKind::Interrupted, format!("{symptom}; {PROXY_CURE}"))
    }

    pub fn values_have_their_own_page() -> Self {
        Self::new(FailureKind::NotFound, "a variable or a key is not shown as JSON; enter opens it")
    }

    pub fn is_stream_held_back(&self) -> bool {
        self.message.ends_with(PROXY_CURE)
    }

    /// It will not pass by itself, and is no sign of trouble in the cluster.
    pub fn is_lasting(&self) -> bool {
        matches!(self.kind, FailureKind::Denied | FailureKind::NotCaptured)
    }

    /// Asking again in a moment may well succeed.
    pub fn may_pass(&self) -> bool {
        matches!(
            self.kind,
            FailureKind::Interrupted | FailureKind::NoPath | FailureKind::Throttled | FailureKind::Rejected
        )
    }
    pub fn new(kind: FailureKind, message: impl Into<Text>) -> Self {
        Self { kind, message: message.into().redacted() }
    }
}
