//! Rules about servers and whole sites.

use super::context::Context;

pub fn list_peers(cx: &Context) -> String {
    cx.command("operator raft list-peers -stale", None)
}
