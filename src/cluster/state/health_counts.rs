//! Healthy of wanted.

use std::fmt;
use std::iter::Sum;
use std::sync::Arc;

use crate::cluster::{Key, Text};

/// One job's entries in `Site::job_health` and `Site::not_healthy`.
#[derive(Clone)]
pub struct JobHealth {
    pub job: Key,
    pub counts: HealthCounts,
    pub not_healthy: Option<Arc<[Text]>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HealthCounts {
    /// Never more than `wanted`, so that one group's surplus cannot hide another's shortfall.
    pub healthy: usize,
    pub unknown: usize,
    pub wanted: usize,
}

impl HealthCounts {
    /// Some allocations are known to be missing or unhealthy.
    pub fn is_short(self) -> bool {
        self.healthy.saturating_add(self.unknown) < self.wanted
    }
}

impl Sum for HealthCounts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, each| Self {
            healthy: sum.healthy.saturating_add(each.healthy),
            unknown: sum.unknown.saturating_add(each.unknown),
            wanted: sum.wanted.saturating_add(each.wanted),
        })
    }
}

impl fmt::Display for HealthCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.healthy, self.wanted)?;
        if self.unknown > 0 { write!(f, ", {} unknown", self.unknown) } else { Ok(()) }
    }
}
