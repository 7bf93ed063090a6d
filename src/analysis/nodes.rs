//! Rules about Nomad's client nodes.

use std::time::Duration;

use super::context::Context;
use crate::model::seconds;

/// Nomad spreads heartbeats so that the leader gets at most 50 a second.
pub fn longest_ttl(cx: &Context) -> Duration {
    seconds(2 * (cx.site.workload.nodes.len() as u64 / 50).max(10))
}
