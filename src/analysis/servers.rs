//! What the rules about servers and whole sites share.

use super::context::Context;
use crate::model::{Text, Time};
use crate::state::Site;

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
