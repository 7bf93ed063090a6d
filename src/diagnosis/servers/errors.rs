//! The errors that a leader keeps logging.

use crate::client::resources::agent_log::AgentLog;
use crate::client::resources::past_log::PastLog;
use crate::diagnosis::prelude::*;

/// An error has come again this often before it counts as repeating.
const REPEATS: usize = 2;

/// The leader's errors, and warnings of a known meaning, that have repeated and are not yet overdue.
pub fn repeating_errors<'a>(cx: &Context<'a>) -> Vec<&'a LogPattern> {
    let Some(leader) = cx.site.leader_agent() else { return Vec::new() };
    let logs = [PastLog::latest(cx.site, leader.clone()), AgentLog::latest(cx.site, leader)];
    let Some(heard_until) = logs.iter().flatten().map(|(_, log)| log.to).max() else { return Vec::new() };
    let repeats = |pattern: &&LogPattern| {
        (pattern.is_error || pattern.is_known)
            && !pattern.is_about_others
            && pattern.repeats >= REPEATS
            && heard_until.since(pattern.last) <= pattern.pause.saturating_mul(2) + seconds(3)
            && !pattern.hosts.iter().any(|host| was_out(cx, host, pattern.last))
    };
    logs.into_iter().flatten().flat_map(|(_, log)| &log.patterns).filter(repeats).collect()
}

/// Whether the host is that of a server, in any site, that was not healthy then. The rules about Raft speak for those.
fn was_out(cx: &Context, host: &str, at: Time) -> bool {
    cx.cluster.sites_of(cx.site.id.provider).any(|site| {
        let known = site.raft.members.iter().map(|member| &member.address).chain(&site.raft.peers);
        known.filter(|address| host_of(address) == host).any(|address| {
            let Server { health, leader, .. } = site.raft.server(address);
            let is_current = site.require_current(&[Source::Autopilot], cx.now).is_ok();
            let was_healthy =
                |own: ServerHealth| own.healthy && own.stable_since.is_none_or(|since| since + seconds(2) < at);
            !(leader && site.id == cx.site.id || is_current && health.is_some_and(was_healthy))
        })
    })
}
