//! What the rules about Consul's agents share.

use crate::client::resources::consul_agent::ConsulAgent;
use crate::diagnosis::prelude::*;

pub fn subject(node: &CatalogNode) -> ObjectRef {
    ObjectRef::ConsulNode(node.name.clone())
}

pub fn query(node: &CatalogNode) -> Query {
    Query::ConsulAgent(node.name.clone(), node.address.clone())
}

/// The last answer at the node's address, which may be another agent's.
pub fn answer<'a>(datacenter: &'a Site, node: &CatalogNode) -> Option<&'a ConsulAgentReport> {
    ConsulAgent::latest(datacenter, (node.name.clone(), node.address.clone())).map(|(_, report)| report)
}

pub fn own_report<'a>(datacenter: &'a Site, node: &CatalogNode) -> Option<&'a ConsulAgentReport> {
    answer(datacenter, node).filter(|report| report.other_name.is_none())
}

/// What came of asking the agent itself, as a sentence.
pub fn agent_state(cx: &Context, node: &CatalogNode) -> String {
    match answer(cx.site, node) {
        None => format!("its agent could not be asked: {}", cx.site.why_unread(&query(node))),
        Some(ConsulAgentReport { other_name: Some(name), .. }) => format!("the agent at {} is {name}", node.address),
        Some(ConsulAgentReport { rpc_error: Some(error), .. }) => format!("its agent reaches no server: {error}"),
        Some(ConsulAgentReport { refusal: Some(why), .. }) => format!("its agent answers, but shows nothing: {why}"),
        Some(report) if report.is_out_of_sync() => "its agent answers, and disagrees with the catalog".into(),
        Some(_) => "its agent answers, and has the same services as the catalog".into(),
    }
}

/// The entries on each of the nodes that pass `is_wanted`, without those of Consul and Nomad themselves.
pub fn entries_by_node(datacenter: &Site, is_wanted: impl Fn(&Text) -> bool) -> BTreeMap<&Text, Vec<&Registration>> {
    let mut by_node: BTreeMap<&Text, Vec<&Registration>> = BTreeMap::new();
    for entry in datacenter.registry.services().flat_map(|service| datacenter.registry.instances(service)) {
        if is_wanted(&entry.node) && entry.id != "consul" && !entry.is_nomad_agent() {
            by_node.entry(&entry.node).or_default().push(entry);
        }
    }
    by_node
}

pub fn out_of_discovery(entries: &[&Registration]) -> String {
    let mut names: Vec<&Text> = entries.iter().map(|entry| &entry.service.name).collect();
    names.dedup();
    if names.is_empty() {
        "It has no services now, and none that starts there can be found.".into()
    } else {
        format!("Its instances of {} are out of discovery.", listed(names, 6))
    }
}

/// Whether a template waits for a list from Consul. Even an empty one would do, so the request gets no answer.
pub fn awaits_consul(allocation: &Allocation) -> bool {
    let latest = allocation.tasks().iter().filter_map(|task| task.events.last());
    latest.filter(|event| event.kind == TaskEventType::Template || event.message.starts_with("Template")).any(|event| {
        ["health.service(", "health.connect(", "catalog.", "kv.list(", "kv.get(", "kv.keys("]
            .iter()
            .any(|kind| event.message.contains(kind))
    })
}

/// By the name of their Consul node: allocations that lack a registration here, or whose templates wait for Consul.
pub fn held_up<'a>(cx: &Context<'a>) -> BTreeMap<&'a Text, Vec<&'a Allocation>> {
    let mut by_node: BTreeMap<&Text, Vec<&Allocation>> = BTreeMap::new();
    for region in cx.cluster.sites_of(Provider::Nomad) {
        for allocation in region.some_unhealthy() {
            let is_unregistered = || {
                matches!(cx.cluster.health_of(region, allocation, cx.now).problem(),
                    Some(UnhealthyReason::NotRegistered(declared)) if declared.provider == Provider::Consul)
            };
            let node = region.workload.nodes.get(&allocation.node).and_then(|node| cx.cluster.consul_node_of(node));
            if let Some((_, node)) = node.filter(|(site, _)| site.id == cx.site.id)
                && (awaits_consul(allocation) || is_unregistered())
            {
                by_node.entry(&node.name).or_default().push(allocation);
            }
        }
    }
    by_node
}
