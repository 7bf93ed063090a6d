//! What servers say of their Raft group.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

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
    /// Its host in gossip, with its RPC port. That is its Raft address, unless Consul has another for the WAN.
    pub address: Text,
    pub version: Text,
    pub status: MemberStatus,
    /// The host at which a Nomad server tells clients to reach it, if that is another.
    pub host_for_clients: Option<Text>,
    /// Its `bootstrap_expect`, or 0.
    pub expects: usize,
    /// Only Consul tells.
    pub has_acls: Option<bool>,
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

/// An entry of the Raft configuration. Recordings store it as it is, as they do the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RaftPeer {
    pub id: Text,
    pub address: Text,
    pub is_voter: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StateSample {
    /// The ids of Nomad's signing keys.
    pub keys: BTreeSet<Text>,
    /// Consul's servers in its catalog, each with the index at which it came; and the index of that list.
    pub servers: BTreeMap<Text, u64>,
    pub index: u64,
}

/// What no two servers of one Raft history can disagree on, however far one lags.
#[derive(Debug, PartialEq)]
pub enum Divergence<'a> {
    Keys,
    ServersAt(u64),
    /// One registered the first before the second, and the other the second before the first.
    Order(&'a Text, &'a Text),
}

impl StateSample {
    pub fn divergence<'a>(&'a self, other: &Self) -> Option<Divergence<'a>> {
        if !self.keys.is_empty() && !other.keys.is_empty() && self.keys.is_disjoint(&other.keys) {
            return Some(Divergence::Keys);
        }
        let is_at_one_index = self.index == other.index && !self.servers.is_empty() && !other.servers.is_empty();
        if is_at_one_index && !self.servers.keys().eq(other.servers.keys()) {
            return Some(Divergence::ServersAt(self.index));
        }
        // A restored snapshot gives its entries one index in older releases, so only their order is compared.
        let shared: Vec<_> =
            self.servers.iter().filter_map(|(name, own)| Some((name, own, other.servers.get(name)?))).collect();
        let mut pairs = shared.iter().flat_map(|first| shared.iter().map(move |second| (first, second)));
        let inverted = pairs.find(|(first, second)| first.1 < second.1 && first.2 > second.2);
        inverted.map(|(first, second)| Divergence::Order(first.0, second.0))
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
