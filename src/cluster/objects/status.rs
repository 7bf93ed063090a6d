//! The words that Nomad and Consul use for states and kinds. A word that a newer release brings is kept as `Other`.

use strum::{AsRefStr, Display, EnumString};

use crate::cluster::Text;

/// Any of the enums here. Each converts to its word and back without loss.
pub trait Word: AsRef<str> + From<Text> {}

impl<W: Word> From<&W> for Text {
    fn from(word: &W) -> Self {
        Self::new(word.as_ref())
    }
}

macro_rules! empty_by_default {
    ($($name:ident),*) => {$(
        impl Word for $name {}

        impl Default for $name {
            fn default() -> Self {
                Self::Other(Text::default())
            }
        }

        impl From<Text> for $name {
            fn from(word: Text) -> Self {
                Self::from(&*word)
            }
        }
    )*};
}

empty_by_default!(
    ClientStatus,
    DesiredStatus,
    TaskStatus,
    TaskEventType,
    JobType,
    JobStatus,
    NodeStatus,
    EvaluationStatus,
    DeploymentStatus,
    MemberStatus
);

/// An allocation's status as its client reports it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, AsRefStr, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum ClientStatus {
    Pending,
    Running,
    Complete,
    Failed,
    Lost,
    Unknown,
    #[strum(default, transparent)]
    Other(Text),
}

/// What the servers want of an allocation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, AsRefStr, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum DesiredStatus {
    Run,
    Stop,
    Evict,
    #[strum(default, transparent)]
    Other(Text),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, AsRefStr, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum TaskStatus {
    Pending,
    Running,
    Dead,
    #[strum(default, transparent)]
    Other(Text),
}

/// Drivers and hooks add types of their own, so `Other` is common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, AsRefStr, Display, EnumString)]
#[strum(serialize_all = "title_case")]
pub enum TaskEventType {
    Received,
    TaskSetup,
    Driver,
    Template,
    DownloadingArtifacts,
    Started,
    Signaling,
    RestartSignaled,
    #[strum(serialize = "Waiting for shutdown delay")]
    WaitingForShutdownDelay,
    Killing,
    Killed,
    Terminated,
    Restarting,
    NotRestarting,
    AllocUnhealthy,
    DriverFailure,
    SetupFailure,
    FailedArtifactDownload,
    FailedValidation,
    /// This and the next come from a `schedule` block, in Nomad Enterprise.
    Pausing,
    Running,
    #[strum(default, transparent)]
    Other(Text),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, AsRefStr, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum JobType {
    Service,
    Batch,
    System,
    Sysbatch,
    #[strum(default, transparent)]
    Other(Text),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, AsRefStr, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum JobStatus {
    Pending,
    Running,
    Dead,
    #[strum(default, transparent)]
    Other(Text),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, AsRefStr, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum NodeStatus {
    Initializing,
    Ready,
    Down,
    Disconnected,
    #[strum(default, transparent)]
    Other(Text),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, AsRefStr, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum EvaluationStatus {
    Pending,
    Blocked,
    Complete,
    Failed,
    Canceled,
    #[strum(default, transparent)]
    Other(Text),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, AsRefStr, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum DeploymentStatus {
    Running,
    Paused,
    Successful,
    Failed,
    Cancelled,
    #[strum(default, transparent)]
    Other(Text),
}

/// A server's status in gossip.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, AsRefStr, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum MemberStatus {
    Alive,
    Leaving,
    Left,
    Failed,
    #[strum(default, transparent)]
    Other(Text),
}

impl JobType {
    /// Its allocations run to an end.
    pub fn is_batch(&self) -> bool {
        matches!(self, Self::Batch | Self::Sysbatch)
    }

    /// It has an allocation on every node that fits, in place of a count.
    pub fn runs_on_every_node(&self) -> bool {
        matches!(self, Self::System | Self::Sysbatch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_and_unknown_words_both_come_back_unchanged() {
        assert_eq!(ClientStatus::from("lost"), ClientStatus::Lost);
        assert_eq!(ClientStatus::from("paused"), ClientStatus::Other("paused".into()));
        for word in ["Not Restarting", "Disk Resources Exceeded", ""] {
            assert_eq!(TaskEventType::from(word).to_string(), word);
        }
    }
}
