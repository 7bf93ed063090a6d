//! What the rules about Nomad's client nodes share.

use crate::diagnosis::prelude::*;

/// Nomad spreads heartbeats so that the leader gets at most 50 a second.
pub fn longest_ttl(cx: &Context) -> Duration {
    seconds(2 * (cx.site.workload.nodes.len() as u64 / 50).max(10))
}

/// A new leader gives every node 300 s, and then a little jitter passes.
const AFTER_FAILOVER: std::ops::Range<Duration> = seconds(295)..seconds(330);

/// Logs show that heartbeats expired, but not how large the region is or what ran on the nodes. For a site that is
/// known only from logs, this replaces what a diagnosis would claim about those.
pub fn limit_to_logs(cx: &Context, nodes: &[&Node], at: Time, signal: &mut Signal) {
    let Some((logs, leader)) = cx.site.logs.as_ref().and_then(|logs| Some((logs, logs.expired_by.as_ref()?))) else {
        return;
    };
    let after = |(then, ..): &&(Time, Text, LogEvent)| at.since(*then);
    let election =
        logs.last_election.as_ref().filter(|election| election.0 <= at && after(election) < AFTER_FAILOVER.end);
    let were_silent = election.is_some_and(|election| AFTER_FAILOVER.contains(&after(&election)));
    let count = counted(nodes.len(), "node");
    signal.summary = match election {
        Some(election @ (then, server, event)) => format!(
            "The heartbeats of {count} expired {} s after {server} {} at {}Z. {}",
            after(&election).as_secs(),
            if *event == LogEvent::TookOver { "won the election" } else { "lost the leadership" },
            then.clock(),
            if were_silent {
                "A new leader gives every node five minutes, so they had likely been silent since the election, while \
                 they looked ready"
            } else {
                "A new leader gives every node five minutes, so they reached it after the election, and then fell silent"
            }
        ),
        None => format!("{count} missed the heartbeat, which makes a leader mark a node down"),
    };
    signal.severity = if nodes.len() >= 3 || were_silent { Severity::Critical } else { Severity::Warning };
    signal.evidence =
        vec![format!("{leader} logged \"TTL expired\" for {}", listed(nodes.iter().map(|node| &node.id), 20))];
    signal.impact = "The logs do not say what ran there.".into();
}

/// `all of datacenter dc2`, or `all in pool gpu` if some of that pool are not among them.
pub fn what_they_share(cx: &Context, nodes: &[&Node]) -> Option<String> {
    type Attribute = fn(&Node) -> &Text;
    let attributes: [(&str, Attribute); 3] =
        [("datacenter", |node| &node.datacenter), ("pool", |node| &node.pool), ("class", |node| &node.class)];
    let (first, region) = (nodes.first()?, &cx.site.workload.nodes);
    let shared = attributes.into_iter().filter_map(|(word, of)| {
        let members = region.iter().filter(|node| of(node) == of(first)).count();
        let sets_them_apart =
            members < region.len() && !of(first).is_empty() && nodes.iter().all(|node| of(node) == of(first));
        sets_them_apart.then(|| {
            (members, format!("all {} {word} {}", if members == nodes.len() { "of" } else { "in" }, of(first)))
        })
    });
    shared.min_by_key(|(members, _)| *members).map(|(_, words)| words)
}

/// Nodes that fall silent at one moment expire over as much as a heartbeat's TTL.
const TOGETHER: Duration = seconds(60);

pub fn is_storm(cx: &Context, nodes: usize) -> bool {
    nodes >= 3 || (nodes == 2 && cx.site.workload.nodes.len() <= 4)
}

/// Nodes that went down unplanned, in runs with no long pause. Oldest first.
pub fn outages<'a>(cx: &Context<'a>) -> Vec<Vec<(Time, &'a Node)>> {
    let unplanned = cx.site.workload.nodes.iter().filter(|node| node.eligible);
    let mut down: Vec<_> = unplanned.filter_map(|node| Some((node.down_since()?, &**node))).collect();
    down.sort_by_key(|(at, node)| (*at, &node.name));
    down.chunk_by(|a, b| b.0.since(a.0) <= TOGETHER).map(<[_]>::to_vec).collect()
}

pub fn latest_storm<'a>(cx: &Context, outages: Vec<Vec<(Time, &'a Node)>>) -> Option<Vec<(Time, &'a Node)>> {
    outages.into_iter().rfind(|run| is_storm(cx, run.len()))
}
