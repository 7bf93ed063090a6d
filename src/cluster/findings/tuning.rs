//! What the user has changed about rules and findings.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use crate::cluster::{Severity, Text, Time};

/// By rule name. The exclusions under `EVERY_RULE` hold for all.
pub type Tunings = BTreeMap<String, Tuning>;

pub const EVERY_RULE: &str = "*";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning {
    pub switched_off: bool,
    pub grace: Option<Duration>,
    pub severity: Option<Severity>,
    /// Patterns in which `*` stands for any text.
    pub exclude_jobs: Vec<Text>,
    pub exclude_namespaces: Vec<Text>,
    pub exclude_services: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mute {
    /// The id of a finding or an incident, or the `mute_id` of a job or a node.
    pub finding: Text,
    pub until: Time,
    pub reason: Text,
    pub by: Text,
}

/// How the dashboard marks a new critical finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Notice {
    #[default]
    Off,
    Bell,
    Desktop,
}

/// What becomes of the lines that are quoted from a suspect's log and checks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Quoting {
    /// They are not read.
    Off,
    #[default]
    Shown,
    /// They also go into recordings.
    Recorded,
}

/// Of a cluster's name in the header.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Colour {
    Red,
    Yellow,
    Green,
    Blue,
    Magenta,
    Cyan,
}
