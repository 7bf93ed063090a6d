//! Evaluations and deployments.

use super::{Key, Text, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evaluation {
    pub id: Text,
    pub job: Key,
    pub status: Text,
    pub trigger: Text,
    pub created: Time,
}

impl Evaluation {
    pub fn is_blocked(&self) -> bool {
        self.status == "blocked"
    }

    /// Finished ones are not kept: a storm makes them by the hundred thousand.
    pub fn is_finished(&self) -> bool {
        self.status == "complete" || self.status == "canceled"
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deployment {
    pub id: Text,
    pub job: Key,
    pub job_version: u64,
    pub status: Text,
    pub description: Text,
    pub create_index: u64,
    pub awaits_promotion: bool,
    pub canaries_healthy: bool,
    /// If it fails, Nomad goes back to the last stable version.
    pub reverts: bool,
}

impl Deployment {
    pub fn is_active(&self) -> bool {
        !matches!(&*self.status, "successful" | "failed" | "cancelled")
    }
}
