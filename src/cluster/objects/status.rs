//! The words that Nomad and Consul use for states and kinds. A word that a newer release brings is kept as `Other`.

use std::fmt;

use crate::cluster::Text;

macro_rules! words {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {
            $($variant,)*
            Other(Text),
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                match self {
                    $(Self::$variant => $word,)*
                    Self::Other(word) => word,
                }
            }
        }

        impl From<Text> for $name {
            fn from(word: Text) -> Self {
                match &*word {
                    $($word => Self::$variant,)*
                    _ => Self::Other(word),
                }
            }
        }

        impl From<&str> for $name {
            fn from(word: &str) -> Self {
                Text::new(word).into()
            }
        }

        impl From<&$name> for Text {
            fn from(word: &$name) -> Self {
                Self::new(word.as_ref())
            }
        }

        impl Word for $name {}

        impl Default for $name {
            fn default() -> Self {
                Self::Other(Text::default())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_ref())
            }
        }
    )*};
}

/// Any of the enums here. Each converts to its word and back without loss.
pub trait Word: AsRef<str> + From<Text> {}

words! {
    /// An allocation's status as its client reports it.
    ClientStatus {
        Pending = "pending", Running = "running", Complete = "complete", Failed = "failed", Lost = "lost",
        Unknown = "unknown",
    }

    /// What the servers want of an allocation.
    DesiredStatus { Run = "run", Stop = "stop", Evict = "evict" }

    TaskStatus { Pending = "pending", Running = "running", Dead = "dead" }

    /// Drivers and hooks add types of their own, so `Other` is common.
    TaskEventType {
        Received = "Received", TaskSetup = "Task Setup", Driver = "Driver", Template = "Template",
        DownloadingArtifacts = "Downloading Artifacts", Started = "Started", Signaling = "Signaling",
        RestartSignaled = "Restart Signaled", WaitingForShutdownDelay = "Waiting for shutdown delay",
        Killing = "Killing", Killed = "Killed", Terminated = "Terminated", Restarting = "Restarting",
        NotRestarting = "Not Restarting", AllocUnhealthy = "Alloc Unhealthy", DriverFailure = "Driver Failure",
        SetupFailure = "Setup Failure", FailedArtifactDownload = "Failed Artifact Download",
    }

    JobType { Service = "service", Batch = "batch", System = "system", Sysbatch = "sysbatch" }

    JobStatus { Pending = "pending", Running = "running", Dead = "dead" }

    NodeStatus { Initializing = "initializing", Ready = "ready", Down = "down", Disconnected = "disconnected" }

    EvaluationStatus {
        Pending = "pending", Blocked = "blocked", Complete = "complete", Failed = "failed", Canceled = "canceled",
    }

    DeploymentStatus {
        Running = "running", Paused = "paused", Successful = "successful", Failed = "failed", Cancelled = "cancelled",
    }

    /// A server's status in gossip.
    MemberStatus { Alive = "alive", Leaving = "leaving", Left = "left", Failed = "failed" }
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
        for word in ["Not Restarting", "Failed Validation", ""] {
            assert_eq!(TaskEventType::from(word).to_string(), word);
        }
    }
}
