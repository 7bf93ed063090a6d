//! Decides which Consul agents to ask: those in doubt, and slowly all the rest.

use crate::diagnosis::services::consul_agents::{answer, held_up, own_report, query};
use crate::engine::prelude::*;

/// Up to this many agents are asked during the first read.
const HANDFUL: usize = 40;
/// In many datacenters no agent listens on the network, so this few are tried before the others.
const TRIED_FIRST: usize = 4;
const MOST_IN_DOUBT: usize = 6;
const IN_DOUBT_EVERY: Duration = seconds(8);
const AT_REST_EVERY: Duration = seconds(60);
const AT_REST_FOR_EACH: Duration = seconds(5);

pub fn wanted(cx: &Context) -> Vec<(Priority, Query)> {
    let site = cx.site;
    let agents: Vec<&CatalogNode> = site.catalog_nodes.values().filter(|node| node.agent_alive.is_some()).collect();
    let read_at = |node: &CatalogNode| site.reads.get(&query(node)).map(|read| read.at);
    let is_due = |node: &CatalogNode, pause| read_at(node).is_none_or(|at| cx.now.since(at) >= pause);
    let held_up = held_up(cx);
    let (mut in_doubt, mut rest): (Vec<&CatalogNode>, Vec<&CatalogNode>) = agents.iter().partition(|node| {
        node.agent_alive == Some(false)
            || held_up.contains_key(&node.name)
            || own_report(site, node).is_some_and(ConsulAgentReport::is_out_of_sync)
    });
    // A node that is long gone stays in the catalog for three days, and must not keep the others waiting.
    in_doubt.sort_by_key(|node| (answer(site, node).is_none(), read_at(node).is_some()));
    rest.extend(in_doubt.split_off(MOST_IN_DOUBT.min(in_doubt.len())));

    let any_answers = agents.iter().any(|node| answer(site, node).is_some());
    let at_once = if any_answers && agents.len() <= HANDFUL { HANDFUL } else { TRIED_FIRST };
    let pause = AT_REST_EVERY.max(AT_REST_FOR_EACH.saturating_mul(agents.len().try_into().unwrap_or(u32::MAX)));
    let mut due: Vec<_> = rest.into_iter().enumerate().filter(|(_, node)| is_due(node, pause)).collect();
    due.sort_by_key(|(_, node)| read_at(node));
    let swept = due.into_iter().take(HANDFUL).map(|(position, node)| {
        (if position < at_once && read_at(node).is_none() { Priority::Evidence } else { Priority::Sweep }, query(node))
    });
    let pause = |node| if answer(site, node).is_some() { IN_DOUBT_EVERY } else { AT_REST_EVERY / 2 };
    let doubted = in_doubt.into_iter().filter(|node| is_due(node, pause(node)));
    doubted.map(|node| (Priority::Evidence, query(node))).chain(swept).collect()
}
