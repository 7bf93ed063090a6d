//! What servers say of their Raft group.

use std::fmt;

use crate::cluster::{MemberStatus, Text, Time};

/// From the status endpoints, which need no token and no leader.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Leadership {
    /// Raft address.
    pub leader: Option<Text>,
    /// Raft addresses, sorted.
    pub peers: Vec<Text>,
}

/// What one server says when it is asked at its own address.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerView {
    pub server: Text,
    pub leadership: Leadership,
    pub own: Option<OwnRaft>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OwnRaft {
    /// `leader`, `follower` or `candidate`.
    pub state: Text,
    pub term: Option<u64>,
    pub last_index: Option<u64>,
}

/// Autopilot's view of one server. Only a leader can give it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ServerHealth {
    pub id: Text,
    pub name: Text,
    pub address: Text,
    pub version: Text,
    pub leader: bool,
    pub voter: bool,
    pub healthy: bool,
    pub term: u64,
    pub last_index: u64,
    /// When `healthy` last changed.
    pub stable_since: Option<Time>,
}

/// A server as gossip knows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    pub site: Text,
    pub name: Text,
    pub id: Text,
    /// Raft address.
    pub address: Text,
    pub version: Text,
    pub status: MemberStatus,
}

impl Member {
    pub fn is_alive(&self) -> bool {
        self.status == MemberStatus::Alive
    }

    /// It said goodbye, as opposed to falling silent.
    pub fn has_left(&self) -> bool {
        self.status == MemberStatus::Left || self.status == MemberStatus::Leaving
    }
}

/// Major, minor and patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub [u32; 3]);

impl Release {
    /// Leaves out an edition or a pre-release.
    pub fn parse(version: &str) -> Option<Self> {
        let mut numbers = version.split(['+', '-']).next()?.split('.').map(|part| part.parse().ok());
        Some(Self([numbers.next()??, numbers.next()??, numbers.next().flatten().unwrap_or(0)]))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self([major, minor, patch]) = self;
        write!(f, "{major}.{minor}.{patch}")
    }
}
