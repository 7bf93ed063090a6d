//! What a rule found.

use std::sync::Arc;

use serde::Serialize;

use crate::cluster::{Cause, Investigation, RuleId, Severity, Signal, SiteId, Text, Time, listed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FindingState {
    Suspected,
    Confirmed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub id: Text,
    pub rule: RuleId,
    pub site: SiteId,
    pub standing: FindingState,
    pub since: Time,
    pub signal: Signal,
    /// The highest severity that it has had since it was confirmed.
    pub worst: Severity,
    pub cause: Option<Cause>,
    /// `diagnosis` already holds its evidence and its advice.
    pub investigation: Option<Arc<Investigation>>,
    /// Set while the data behind it cannot be read: it is neither known to hold nor known to be over.
    pub unverified_since: Option<Time>,
    /// When its signal went away, for a finding that stays until it is acknowledged.
    pub faded_at: Option<Time>,
    pub acknowledged: bool,
    /// When it was repaired, if it has come back since.
    pub repaired_at: Option<Time>,
    pub mute: Option<crate::cluster::Mute>,
}

impl Finding {
    pub fn is_confirmed(&self) -> bool {
        self.standing == FindingState::Confirmed
    }
}

/// Why a job may be down with no finding to say so. While there is one, nothing is called OK.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BlindSpot {
    /// The read has failed, or is of a Consul that is not watched.
    Unreadable,
    /// Nothing of a group serves, and its start is not yet overdue.
    Starting,
    BeingRead,
}

/// Rules that could not be judged somewhere, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotChecked {
    pub cluster: Text,
    /// `None` where not even the regions are known.
    pub site: Option<SiteId>,
    pub rules: Vec<RuleId>,
    pub reason: Text,
    pub blind_spot: Option<BlindSpot>,
}

impl NotChecked {
    /// `node-down, node-flapping`
    pub fn rule_names(&self) -> String {
        listed(&self.rules, usize::MAX)
    }
}
