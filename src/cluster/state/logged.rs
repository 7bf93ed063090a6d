//! How a line of a server's log changes a site that is known only from logs.

use super::{Effects, Scope, Site};
use crate::cluster::{Listing, LogEvent, Node, NodeDetail, NodeEvent, NodeStatus, Text, Time};

const RAFT_EVENTS_KEPT: usize = 200;

impl Site {
    /// `server` logged it. Gossip about a server belongs to that server's region, whoever logged it.
    pub fn apply_logged(&mut self, server: &Text, event: LogEvent, at: Time, effects: &mut Effects) {
        effects.scopes.insert(Scope::Site);
        let logs = self.logs.get_or_insert_default();
        if matches!(event, LogEvent::TookOver | LogEvent::NewcomerAhead | LogEvent::LogReplaced) {
            logs.raft_events.push_back((at, server.clone(), event.clone()));
            logs.raft_events = logs.raft_events.skip(logs.raft_events.len().saturating_sub(RAFT_EVENTS_KEPT));
        }
        if matches!(event, LogEvent::TookOver | LogEvent::LeaderUnknown) {
            logs.failed_elections.clear();
            logs.without_leader.clear();
            logs.cut_off.clear();
        }
        match event {
            LogEvent::TookOver => {
                logs.last_election = Some((at, server.clone(), event));
                self.raft.observe_win(server, at, effects);
            }
            // A leader that was frozen learns of its successor late.
            LogEvent::SteppedDown if logs.last_election.as_ref().is_none_or(|(_, winner, _)| winner == server) => {
                logs.last_election = Some((at, server.clone(), event));
            }
            LogEvent::ElectionFailed => {
                *logs.failed_elections.entry(server.clone()).or_default() += 1;
                self.raft.leaderless_since.get_or_insert(at);
            }
            LogEvent::NoLeader => {
                logs.without_leader.insert(server.clone());
                self.raft.leaderless_since.get_or_insert(at);
            }
            LogEvent::CutOff(other) => drop(logs.cut_off.entry(server.clone()).or_insert((at, other))),
            LogEvent::LeaderUnknown => self.raft.leaderless_since = None,
            LogEvent::HeartbeatExpired(id) => {
                logs.expired_by = Some(server.clone());
                let edit = self.workload.nodes.set(0, &id, Some(expired_node(&id, at)));
                self.workload.nodes_edited(edit, effects);
            }
            LogEvent::NodesUnknown => {
                let edits = self.workload.nodes.replace(Listing { index: 0, rows: Vec::new() });
                self.workload.nodes_edited(edits, effects);
            }
            // A server that starts hears of old members again, so only the first announcement counts.
            LogEvent::Announced { name, address } => drop(logs.members.entry((address, name)).or_insert((at, None))),
            LogEvent::Left(name) => {
                for (_, (_, left)) in logs.members.iter_mut().filter(|((_, own), _)| *own == name) {
                    left.get_or_insert(at);
                }
            }
            _ => {}
        }
    }
}

fn expired_node(id: &Text, at: Time) -> Node {
    let detail = NodeDetail { events: vec![NodeEvent::missed_heartbeat(at)], ..NodeDetail::default() };
    Node {
        id: id.clone(),
        name: id.clone(),
        status: NodeStatus::Down,
        eligible: true,
        detail: Some(detail),
        ..Node::default()
    }
}
