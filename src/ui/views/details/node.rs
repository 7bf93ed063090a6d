//! A node, with its allocations and events.

use super::links;
use crate::model::{Text, Want};
use crate::state::Blind;
use crate::ui::views::details::scene::Scene;
use crate::ui::views::nodes::{heartbeat, node_status};
use crate::ui::widgets::cell::Cell;
use crate::ui::widgets::page::Page;
use crate::ui::widgets::theme::Tone;

pub fn page(scene: Scene, id: &Text) -> Option<Page> {
    let workload = &scene.site.workload;
    let node = workload.nodes.get(id)?;
    let mut page = scene.page("NODE", &node.name);
    page.fact("ID", id);
    let status = node_status(node);
    page.toned("Status", status.show(scene.snapshot.now), status.tone);
    let beat = heartbeat(scene.site, node, scene.snapshot.now);
    page.toned("Heartbeat", beat.show(scene.snapshot.now), beat.tone);
    let own_agent = node.detail.as_ref().map(|detail| Want::Heartbeat(id.clone(), detail.http_address.clone()));
    for want in own_agent.into_iter().chain([Want::Probe(id.clone())]).filter(|_| node.is_ready()) {
        if let Blind::Failed(failure) = scene.site.why_unread(&want) {
            page.toned("", failure, Tone::Faint);
        }
    }
    super::vitals::add(&mut page, scene);
    page.fact("Address", &node.address);
    page.fact("Datacenter", &node.datacenter);
    page.fact("Pool", &node.pool);
    page.fact("Class", &node.class);
    page.fact("Version", &node.version);
    page.fact("Consul", node.consul().map(|link| format!("{} in {}", link.node, link.datacenter)).unwrap_or_default());
    if node.detail.is_none() {
        page.toned("Events", scene.site.why_unread(&Want::Node(id.clone())), Tone::Caution);
    }
    links::findings(&mut page, scene, |subject| subject.involves(id));
    links::allocations(&mut page, scene, workload.on_node(id));
    let events = node.events().iter().rev().map(|event| {
        (
            vec![Cell::clock(event.at), Cell::text(&event.message).toned(Tone::plain_if(!event.is_missed_heartbeat()))],
            None,
        )
    });
    page.table("Events", &["UTC", "EVENT"], events);
    Some(page)
}
