//! Rules about Nomad's client nodes.

pub mod down;
pub mod drain_stuck;
pub mod driver_unhealthy;
pub mod flapping;
pub mod heartbeat_storm;
pub mod id_duplicate;
pub mod left_ineligible;
mod losses;
pub mod unreachable;

use std::time::Duration;

use super::Context;
use super::servers::leader_changed;
use crate::model::{Cause, Time, seconds};

/// Nomad spreads heartbeats so that the leader gets at most 50 a second.
fn longest_ttl(cx: &Context) -> Duration {
    seconds(2 * (cx.site.workload.nodes.len() as u64 / 50).max(10))
}

/// The last election, if a node that expires at `at` was still on the timer that it set.
fn election_as_cause(cx: &Context, at: Time) -> Option<Cause> {
    let raft = &cx.site.raft;
    let election = raft.elections.last().filter(|election| election.at <= at + seconds(5))?;
    let in_window = at.since(election.at) <= raft.failover_ttl().saturating_add(longest_ttl(cx));
    in_window.then(|| cx.cause(&leader_changed::RULE, &leader_changed::subject(election), true))
}
