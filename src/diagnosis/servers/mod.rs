//! What the rules about servers and whole sites share.

pub mod errors;
pub mod metrics;
pub mod quorum;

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

/// Those that can be asked at their own addresses. The others are listed as not checked.
pub fn askable(cx: &Context, verdict: &mut Verdict) -> Vec<Server> {
    if let Err(why) = cx.site.require_current(&[Source::Servers], cx.now) {
        verdict.unknown(why);
        return Vec::new();
    }
    let servers = cx.site.raft.servers();
    let is_alone = servers.len() == 1;
    servers.into_iter().filter(|server| server.peer && (is_alone || server.view.is_some())).collect()
}
