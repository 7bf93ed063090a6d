//! What a site's rules remember, and no read of the cluster can bring back. A recording carries it into its next file.

use super::latency::Latency;
use super::site::Renaming;
use super::{Election, Heartbeats, Site};
use crate::cluster::{Registration, Text, Time};

#[derive(Clone, Default)]
pub struct SiteHistory {
    pub elections: Vec<Election>,
    pub last_leader: Option<Text>,
    pub leaderless_since: Option<Time>,
    pub latency: Latency,
    /// By node.
    pub renamings: Vec<(Text, Vec<Renaming>)>,
    pub heartbeats: Vec<(Text, Heartbeats)>,
    /// Registrations that recently came, went or changed. Only rules read them, so they come only from recordings before
    /// format 3, which are judged again.
    pub registry_changes: Vec<(Time, Registration)>,
}

impl Site {
    pub fn history(&self) -> SiteHistory {
        SiteHistory {
            elections: self.raft.elections.clone(),
            last_leader: self.raft.last_leader.clone(),
            leaderless_since: self.raft.leaderless_since,
            latency: self.latency.clone(),
            renamings: self.renamings.iter().map(|(node, own)| (node.clone(), own.clone())).collect(),
            heartbeats: self.heartbeats.iter().map(|(node, own)| (node.clone(), *own)).collect(),
            registry_changes: Vec::new(),
        }
    }

    pub fn restore_history(&mut self, history: SiteHistory) {
        self.raft.elections = history.elections;
        self.raft.last_leader = history.last_leader;
        self.raft.leaderless_since = history.leaderless_since;
        self.latency = history.latency;
        self.renamings = history.renamings.into_iter().collect();
        self.heartbeats = history.heartbeats.into_iter().collect();
        self.registry.restore_changes(history.registry_changes);
    }
}
