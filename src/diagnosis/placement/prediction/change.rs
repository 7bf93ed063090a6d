//! What an action asks of Nomad, as far as it matters to running groups.

use crate::diagnosis::prelude::*;

#[derive(Clone, Debug)]
pub enum Change {
    /// An allocation, by its job and id, stops and starts in place.
    Restart(Key, Text),
    Reschedule(Key, Text),
    /// It goes on running, and leaves service discovery.
    Withdraw(Key, Text),
    /// It goes on running, and returns to service discovery.
    Readmit(Key, Text),
    /// A node's id, and the deadline.
    Drain(Text, Duration),
    /// These nodes go down at once.
    Lose(Vec<Text>),
    Deploy(Deploy),
    /// The scheduler looks at the job again, as its current version.
    Evaluate(Deploy),
    /// The same, once the canaries are promoted.
    Promote(Deploy),
    FailDeployment(Key),
    Stop(Key),
}

#[derive(Clone, Debug)]
pub struct Deploy {
    /// With the number of the version that it copies, and the counts that it will have.
    pub spec: Arc<Spec>,
    /// The number that Nomad will give it.
    pub version: u64,
    /// Each group, with each version from which Nomad updates it without a restart.
    pub in_place: BTreeSet<(Text, u64)>,
}

impl Change {
    /// `None` for a change to nodes.
    pub fn job(&self) -> Option<&Key> {
        match self {
            Self::Restart(job, _)
            | Self::Reschedule(job, _)
            | Self::Withdraw(job, _)
            | Self::Readmit(job, _)
            | Self::FailDeployment(job)
            | Self::Stop(job) => Some(job),
            Self::Deploy(deploy) | Self::Evaluate(deploy) | Self::Promote(deploy) => Some(&deploy.spec.job.key),
            Self::Drain(..) | Self::Lose(_) => None,
        }
    }

    /// The scheduler has no part in it.
    pub fn keeps_allocation(&self) -> bool {
        matches!(self, Self::Restart(..) | Self::Withdraw(..) | Self::Readmit(..))
    }

    pub fn may_need_room(&self) -> bool {
        !self.keeps_allocation() && !matches!(self, Self::FailDeployment(_) | Self::Stop(_))
    }
}
