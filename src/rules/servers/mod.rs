//! Rules about servers and whole sites.

pub mod credential_expiring;
pub mod leader_changed;
pub mod leader_flapping;
pub mod no_leader;
pub mod peer_dead;
pub mod peer_shared;
pub mod region_unreachable;
pub mod slow;
pub mod split_brain;
pub mod state_replaced;
pub mod version_skew;

use super::Context;

fn list_peers(cx: &Context) -> String {
    cx.command("operator raft list-peers -stale", None)
}
