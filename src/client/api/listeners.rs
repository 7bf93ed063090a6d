//! The agents' logs that are being followed.

use std::collections::HashMap;
use std::sync::Mutex;

use tokio::time::Instant;

use crate::cluster::{AgentRef, LogPatterns, Text, Time};

/// By site and agent. All who ask for one log share its stream.
pub type Listeners = Mutex<HashMap<(Text, AgentRef), Listener>>;

pub struct Listener {
    pub patterns: LogPatterns,
    pub opened: Instant,
    pub from: Time,
    /// When it was closed for its budget, or broke.
    pub closed: Option<Time>,
    pub asked: Instant,
}
