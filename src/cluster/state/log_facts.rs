//! What agent logs say of a site, beyond what its tables can hold.

use std::collections::BTreeMap;

use crate::cluster::{LogEvent, Text, Time};

#[derive(Clone, Default)]
pub struct LogFacts {
    /// By address and name: when gossip first announced a server, and when it left.
    pub members: BTreeMap<(Text, Text), (Time, Option<Time>)>,
    /// When each server last won an election.
    pub took_over: BTreeMap<Text, Time>,
    /// How many each server has lost since there last was a leader.
    pub failed_elections: BTreeMap<Text, usize>,
    /// The leader that logged the latest expired heartbeat.
    pub expired_by: Option<Text>,
    /// Election wins and replaced Raft logs, with the server that logged each. Oldest first.
    pub raft_events: imbl::Vector<(Time, Text, LogEvent)>,
}
