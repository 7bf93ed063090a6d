//! Rules about servers and whole sites.

pub mod leader_changed;
pub mod no_leader;
pub mod region_unreachable;

use super::Context;

fn list_peers(cx: &Context) -> String {
    cx.command("operator raft list-peers -stale", None)
}
