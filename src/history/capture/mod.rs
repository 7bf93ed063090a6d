//! Captures: what the APIs answered over some seconds, masked, in one file. `docs/captures.md` describes them.

mod contents;
pub mod format;
mod masking;
mod reads;
mod selection;
mod sweep;
mod taps;

pub use self::contents::Contents;
pub use self::sweep::{Round, Sweep};
pub use self::taps::Taps;

use crate::history::prelude::*;

pub struct Capture {
    pub origin: Origin,
    /// By the cluster's clock.
    pub began: Time,
    pub length: Duration,
    pub apis: Vec<CapturedApi>,
}

#[derive(Clone, Copy)]
pub enum Origin {
    Capture,
    DebugBundle,
}

/// One cluster's Nomad or Consul.
pub struct CapturedApi {
    pub cluster: Text,
    /// Of its credentials, a file keeps only whether there were any.
    pub connection: Connection,
    pub answers: Answers,
}

impl Origin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Capture => "the capture",
            Self::DebugBundle => "the bundle",
        }
    }
}
