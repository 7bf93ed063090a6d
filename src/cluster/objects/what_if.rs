//! The answer to "what could not be placed?".

use std::fmt;

use crate::cluster::{Key, Text, listed};

#[derive(Clone, Debug, PartialEq)]
pub struct Stranded {
    pub job: Key,
    pub group: Text,
    pub count: u64,
    pub reason: String,
    /// Something cannot be placed, but the scheduler's order decides whether it is this group.
    pub may_be_another: bool,
}

impl fmt::Display for Stranded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}.{}: {}", self.count, self.job, self.group, self.reason)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct WhatIf {
    pub stranded: Vec<Stranded>,
    /// These may or may not be placed.
    pub unknown: Vec<Stranded>,
    /// How many allocations would be placed, some of `unknown` among them.
    pub placed: u64,
    /// Reading each node by itself may settle some of `unknown`.
    pub lacks_node_details: bool,
}

impl WhatIf {
    /// One sentence for what is stranded, and one for what is unknown, where there is any.
    pub fn warnings(&self) -> Vec<String> {
        let parts = [("Nomad cannot place", &self.stranded), ("It is unknown whether Nomad can place", &self.unknown)];
        parts
            .into_iter()
            .filter(|(_, all)| !all.is_empty())
            .map(|(words, all)| format!("{words} {}.", listed(all, 3)))
            .collect()
    }

    /// `sentence`, if anything needs a place.
    pub fn summary(&self) -> Option<String> {
        (*self != Self::default()).then(|| self.sentence())
    }

    /// The same, or else that all fit.
    pub fn sentence(&self) -> String {
        match (self.warnings().join(" "), self.placed) {
            (warnings, _) if !warnings.is_empty() => warnings,
            (_, 0) => "Nothing needs a new place.".into(),
            (_, count) => format!("Nomad can place all that must move ({count})."),
        }
    }
}
