//! The few log messages that tell what happened to a region, in their old and new wordings.

use crate::model::Text;

#[derive(Clone, Debug, PartialEq)]
pub enum Sign {
    TookOver,
    SteppedDown,
    HandedOver,
    LostQuorum,
    LeaderSilent,
    ElectionFailed,
    Stopped,
    HeartbeatExpired(Text),
    /// Its own Raft log was replaced by the leader's, in whole or from some entry on.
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
}

/// The word that follows `key`.
fn after(message: &str, key: &str) -> Option<Text> {
    let rest = message.split_once(key)?.1.trim_start_matches(['"', '\'', ' ']);
    Text::new(rest.split(['"', '\'', ' ', ')']).next()?).non_empty()
}

impl Sign {
    pub fn in_message(message: &str) -> Option<Self> {
        let lower = message.to_lowercase();
        let says = |words: &str| lower.contains(words);
        Some(match () {
            // These quote other messages as their errors.
            () if says("http: ") || says("worker: ") => return None,
            () if says("cluster leadership acquired") => Self::TookOver,
            () if says("cluster leadership lost") => Self::SteppedDown,
            () if says("successfully transferred leadership") => Self::HandedOver,
            () if says("failed to contact quorum") => Self::LostQuorum,
            () if says("heartbeat timeout") && says("starting election") => Self::LeaderSilent,
            () if says("election timeout reached") => Self::ElectionFailed,
            () if says("shutting down server") => Self::Stopped,
            () if says("ttl expired") => {
                Self::HeartbeatExpired(after(message, "node_id=").or_else(|| after(message, " node "))?)
            }
            () if says("installed remote snapshot")
                || says("previous log term mis-match")
                || says("clearing log suffix") =>
            {
                Self::LogReplaced
            }
            () if says("has newer term") && says("nonvoter") => Self::NewcomerAhead,
            () if says("adding server") => Self::Announced {
                name: ["name=", "server=", "adding server"].into_iter().find_map(|key| after(message, key))?,
                address: after(message, "(Addr: ").or_else(|| after(message, "addr="))?,
            },
            () if says("eventmemberleave") => Self::Left(after(message, "EventMemberLeave:")?),
            () if says("eventmemberfailed") => Self::Failed(after(message, "EventMemberFailed:")?),
            () => return None,
        })
    }
}
