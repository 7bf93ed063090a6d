//! What the rules about servers and whole sites share.

use crate::client::resources::agent_log::AgentLog;
use crate::client::resources::past_log::PastLog;
use crate::diagnosis::prelude::*;

pub fn list_peers(cx: &Context) -> String {
    cx.command("operator raft list-peers -stale", None)
}

/// A server that gossip announced in this region, at the address of one that had not left another region.
pub struct MovedServer<'a> {
    pub at: Time,
    pub address: &'a Text,
    pub old_name: &'a Text,
    pub new_name: &'a Text,
    pub from: &'a Text,
}

/// Only agent logs show the order of such announcements.
pub fn moved_here<'a>(cx: &Context<'a>) -> Vec<MovedServer<'a>> {
    let members = |site: &'a Site| site.logs.iter().flat_map(|logs| &logs.members);
    let moved = members(cx.site).filter_map(|((address, new_name), &(at, _))| {
        let all = cx.cluster.sites.values().flat_map(|site| members(site).map(move |member| (site, member)));
        let earlier =
            all.filter(|(_, ((other, name), (since, _)))| other == address && name != new_name && *since < at);
        let (site, ((_, old_name), (_, left))) = earlier.max_by_key(|(_, (_, (since, _)))| *since)?;
        let had_left = left.is_some_and(|left| left <= at);
        (site.id != cx.site.id && !had_left).then_some(MovedServer {
            at,
            address,
            old_name,
            new_name,
            from: &site.id.name,
        })
    });
    moved.collect()
}

/// What a server says of itself at its own address.
pub fn own_state(server: &Server) -> Option<String> {
    let view = server.view.as_ref()?;
    let follows = if view.leadership.leader.is_some() { "has a leader" } else { "hears no leader" };
    Some(match &view.own {
        Some(OwnRaft { state, term: Some(term), last_index: Some(index) }) => {
            format!("{} answers and {follows}: it is a {state} in term {term}, at index {index}", server.name)
        }
        _ => format!("{} answers and {follows}", server.name),
    })
}

/// It answers at its own address and hears no leader, although the site has one.
pub fn is_cut_off(cx: &Context, server: &Server) -> bool {
    cx.site.raft.leader.is_some()
        && !server.leader
        && cx.site.require_current(&[Source::Servers], cx.now).is_ok()
        && server.view.as_ref().is_some_and(|view| view.leadership.leader.is_none())
}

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
