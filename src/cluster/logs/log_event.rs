//! What a line of a server's log says has happened.

use crate::cluster::Text;

#[derive(Clone, Debug, PartialEq)]
pub enum LogEvent {
    TookOver,
    SteppedDown,
    HandedOver,
    LostQuorum,
    LeaderSilent,
    ElectionFailed,
    /// A request of this agent, which may be a client, was answered with "No cluster leader".
    NoLeader,
    /// A line that only a leader logs, or a server that has one.
    HasLeader,
    /// It lacked a leader while the server of this name had one.
    CutOff(Text),
    Stopped,
    HeartbeatExpired(Text),
    /// Its own Raft log gives way to the leader's, in whole or from some entry on.
    LogReplaced,
    /// A server that has only just joined has a higher term than the leader. With a voter that is routine.
    NewcomerAhead,
    /// Gossip announced a server, as `name.region`.
    Announced {
        name: Text,
        address: Text,
    },
    Left(Text),
    Failed(Text),
    /// Not a line, but the end of a run of them: from here on, the logs do not say whether there is a leader.
    LeaderUnknown,
    /// The same for expired heartbeats: the logs do not say when a node returns.
    NodesUnknown,
}

/// Stands for the region of a server whose log has no start-up banner.
pub const UNKNOWN_REGION: &str = "unknown";

impl LogEvent {
    /// To follow the name of the server that logged it.
    pub fn meaning(&self) -> Option<String> {
        Some(match self {
            Self::TookOver => "won the election and leads".into(),
            Self::SteppedDown => "no longer leads".into(),
            Self::HandedOver => "handed the leadership over, as it was asked to".into(),
            Self::LostQuorum => "cannot reach a quorum, and steps down".into(),
            Self::LeaderSilent => "hears no leader, and calls an election".into(),
            Self::ElectionFailed => "its election found no majority".into(),
            Self::NoLeader => "is told that there is no leader".into(),
            Self::CutOff(other) => format!("finds no leader, although {other} has one"),
            Self::Stopped => "shuts down".into(),
            Self::HeartbeatExpired(node) => format!("the heartbeat of node {} expired", node.short()),
            Self::LogReplaced => "gives up its own Raft log for the leader's".into(),
            Self::NewcomerAhead => {
                "a server that has just joined has a higher term, so it brings another Raft history".into()
            }
            Self::Failed(name) => format!("gossip calls {name} failed"),
            Self::Left(name) => format!("{name} has left"),
            Self::Announced { name, address } => format!("gossip announces {name} at {address}"),
            Self::HasLeader | Self::LeaderUnknown | Self::NodesUnknown => return None,
        })
    }
}
