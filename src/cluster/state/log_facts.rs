//! What agent logs say of a site, beyond what its tables can hold.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::{LogEvent, Text, Time};

#[derive(Clone, Default)]
pub struct LogFacts {
    /// By address and name: when gossip first announced a server, and when it left.
    pub members: BTreeMap<(Text, Text), (Time, Option<Time>)>,
    /// The latest win of an election, or loss of the leadership, with the server that logged it.
    pub last_election: Option<(Time, Text, LogEvent)>,
    /// How many each server has lost since there last was a leader.
    pub failed_elections: BTreeMap<Text, usize>,
    /// The agents that were told since then that there is none.
    pub without_leader: BTreeSet<Text>,
    /// By server: since when it has had no leader, and another server that had one.
    pub cut_off: BTreeMap<Text, (Time, Text)>,
    /// The leader that logged the latest expired heartbeat.
    pub expired_by: Option<Text>,
    /// The latest election wins and replaced Raft logs, with the server that logged each. Oldest first.
    pub raft_events: imbl::Vector<(Time, Text, LogEvent)>,
}
