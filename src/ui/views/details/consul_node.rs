//! A node of Consul's catalog, with what its own agent says.

use super::links;
use crate::diagnosis::services::consul_agents::agent_state;
use crate::ui::prelude::*;
use crate::ui::views::details::context::PageContext;

pub fn page(context: PageContext, name: &Text) -> Option<Page> {
    let PageContext { cluster, site, observation, .. } = context;
    let node = site.catalog_nodes.get(name)?;
    let mut page = context.page("CONSUL NODE", name);
    page.fact("Address", &node.address);
    match node.agent_alive {
        Some(true) => page.toned("Gossip", "alive", Tone::Good),
        Some(false) => page.toned("Gossip", "failed", Tone::Bad),
        None => page.fact("Gossip", "it is an external node, with no agent"),
    }
    if node.agent_alive.is_some() {
        page.fact("Its agent", agent_state(&Context { now: observation.now, cluster, site }, node));
    }
    for check in &node.failing {
        page.toned("Critical", format!("{} {}", check.name, check.notes), Tone::Bad);
    }
    links::findings(&mut page, context, &ObjectRef::ConsulNode(name.clone()));
    let client = cluster.client_on(site, node).map(|(region, client)| {
        (vec![Cell::text(&client.name), node_status(client)], Some(Target::new(&region.id, ObjectRef::node(client))))
    });
    page.table("Nomad client", &["", ""], client);
    let services =
        site.registry.services().filter(|key| site.registry.instances(key).iter().any(|each| each.node == *name));
    page.table(
        "Services",
        &["", "", ""],
        services.filter_map(|key| links::to(context, &ObjectRef::Service(key.clone()))),
    );
    Some(page)
}
