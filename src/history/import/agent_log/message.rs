//! The few log messages that tell what happened to a region, in their old and new wordings.

use crate::cluster::{LogEvent, Provider, Text};

/// The word that follows `key`.
fn after(message: &str, key: &str) -> Option<Text> {
    let rest = message.split_once(key)?.1.trim_start_matches(['"', '\'', ' ']);
    Text::new(rest.split(['"', '\'', ' ', ')']).next()?).non_empty()
}

pub fn event_in(message: &str) -> Option<LogEvent> {
    let lower = message.to_lowercase();
    let says = |words: &str| lower.contains(words);
    let number = |key| after(message, key)?.parse::<u64>().ok();
    Some(match () {
        () if says("no cluster leader") => LogEvent::NoLeader,
        // These quote other messages as their errors.
        () if says("http: ") || says("worker: ") => return None,
        () if says("cluster leadership acquired") => LogEvent::TookOver,
        () if says("cluster leadership lost") => LogEvent::SteppedDown,
        () if says("successfully transferred leadership") => LogEvent::HandedOver,
        () if says("failed to contact quorum") => LogEvent::LostQuorum,
        () if says("heartbeat timeout") && says("starting election") => LogEvent::LeaderSilent,
        () if says("election timeout reached") => LogEvent::ElectionFailed,
        () if says("shutting down server") => LogEvent::Stopped,
        () if says("ttl expired") => {
            LogEvent::HeartbeatExpired(after(message, "node_id=").or_else(|| after(message, " node "))?)
        }
        () if says("installed remote snapshot")
            || says("previous log term mis-match")
            || says("clearing log suffix") =>
        {
            LogEvent::LogReplaced
        }
        // A server that catches up lacks the entry because its log is shorter. This one's is longer than the leader's.
        () if says("failed to get previous log") && number("previous-index=")? < number("last-index=")? => {
            LogEvent::LogReplaced
        }
        () if says("failed to heartbeat to")
            || says("failed to appendentries to")
            || says("since we have a leader") =>
        {
            LogEvent::HasLeader
        }
        () if says("has newer term") && says("nonvoter") => LogEvent::NewcomerAhead,
        () if says("adding server") || (says("server event") && says("member-join")) => LogEvent::Announced {
            name: ["name=", "server=", "adding server"].into_iter().find_map(|key| after(message, key))?,
            address: after(message, "(Addr: ").or_else(|| after(message, "addr="))?,
        },
        () if says("eventmemberleave") => LogEvent::Left(after(message, "EventMemberLeave:")?),
        () if says("eventmemberfailed") => LogEvent::Failed(after(message, "EventMemberFailed:")?),
        () => return None,
    })
}

/// By the module that begins the message. Some, such as `raft` in old releases, are in both products.
pub fn provider_of(message: &str) -> Option<Provider> {
    let begins = |modules: &[&str]| modules.iter().any(|module| message.starts_with(module));
    match () {
        () if begins(&["agent.server", "agent.client", "agent.leader", "consul: ", "consul.fsm"]) => {
            Some(Provider::Consul)
        }
        () => begins(&["nomad", "client", "worker"]).then_some(Provider::Nomad),
    }
}

/// Raft logs this once, as a server starts.
pub fn is_start(message: &str) -> bool {
    message.contains("raft: initial configuration") || message.contains("raft: Initial configuration")
}

/// The name and the host of a member that gossip has heard of.
pub fn joined(message: &str) -> Option<(Text, Text)> {
    let name = after(message, "EventMemberJoin:")?;
    Some((name.clone(), after(message, &name)?))
}
