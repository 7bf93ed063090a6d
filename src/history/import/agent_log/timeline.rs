//! The servers' log events as one timeline.

use super::entry::LogEntry;
use crate::history::prelude::*;

/// A line that comes again within this time is a repeat.
const REPEAT: Duration = seconds(15);

/// What a server repeats, and what gossip tells every server, stands once.
pub fn timeline(all: &[LogEntry]) -> Vec<(Time, Text, String)> {
    let (mut last_told, mut entries) = (HashMap::new(), Vec::new());
    for each in all {
        let text = match &each.event {
            LogEvent::HeartbeatExpired(_) if each.is_void => {
                Some("saw heartbeats expire after it had lost the leadership; no node went down".into())
            }
            other => other.meaning(),
        };
        let Some(text) = text else { continue };
        let is_gossip = matches!(each.event, LogEvent::Announced { .. } | LogEvent::Failed(_) | LogEvent::Left(_));
        let earlier = last_told.insert((text.clone(), (!is_gossip).then_some(&each.server)), each.at);
        let is_repeat = |earlier: Time| match each.event {
            LogEvent::TookOver | LogEvent::SteppedDown => false,
            LogEvent::Announced { .. } => true,
            _ => each.at.since(earlier) < REPEAT,
        };
        entries.extend((!earlier.is_some_and(is_repeat)).then(|| (each.at, each.server.clone(), text)));
    }
    entries
}
