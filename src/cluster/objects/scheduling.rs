//! Evaluations and deployments.

use std::fmt;

use crate::cluster::{DeploymentStatus, EvaluationStatus, Key, Text, Time, listed};

/// In one list. In a storm there are far more; the stream brings those that change.
pub const MOST_EVALUATIONS: usize = 2000;
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evaluation {
    pub id: Text,
    pub job: Key,
    pub status: EvaluationStatus,
    pub trigger: Text,
    pub created: Time,
    pub description: Text,
    /// When it may be taken up, if it was made to wait.
    pub not_before: Option<Time>,
    pub shortfalls: Vec<Shortfall>,
}

/// A group that the scheduler could not place in full.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shortfall {
    pub group: Text,
    pub count: u64,
    /// In plain words, the most telling first.
    pub reasons: Vec<Text>,
    /// Some node would do, if it had room.
    pub for_lack_of_room: bool,
}

impl Evaluation {
    pub fn is_blocked(&self) -> bool {
        self.status == EvaluationStatus::Blocked
    }

    /// Those that went through are not: a storm makes them by the hundred thousand.
    pub fn is_worth_keeping(&self) -> bool {
        !self.is_finished() || (self.status == EvaluationStatus::Complete && !self.shortfalls.is_empty())
    }

    pub fn is_finished(&self) -> bool {
        self.status == EvaluationStatus::Complete || self.status == EvaluationStatus::Canceled
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deployment {
    pub id: Text,
    pub job: Key,
    pub job_version: u64,
    pub status: DeploymentStatus,
    pub description: Text,
    pub create_index: u64,
    pub awaits_promotion: bool,
    /// As far as its counts show. They include allocations that were updated in place.
    pub canaries_healthy: bool,
    /// If it fails, Nomad goes back to the last stable version.
    pub reverts: bool,
    /// When it fails unless another allocation turns healthy.
    pub progress_by: Option<Time>,
    pub desired: u64,
    pub placed: u64,
    pub healthy: u64,
    pub unhealthy: u64,
}

impl Deployment {
    /// It failed, and Nomad made the next version of the job from the last stable one.
    pub fn was_rolled_back(&self) -> bool {
        self.status == DeploymentStatus::Failed && self.description.contains("rolling back to job version")
    }

    pub fn is_active(&self) -> bool {
        !matches!(self.status, DeploymentStatus::Successful | DeploymentStatus::Failed | DeploymentStatus::Cancelled)
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} cannot be placed: {}", self.count, self.group, listed(&self.reasons, 4))
    }
}
