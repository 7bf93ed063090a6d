//! A node, with its allocations and events.

use super::links;
use crate::diagnosis::placement::prediction::{Change, predict};
use crate::ui::prelude::*;
use crate::ui::views::details::context::PageContext;
use crate::ui::widgets::status::heartbeat;

/// An allocation that failed or was lost stays in the table for this long.
const NEWS_FOR: Duration = seconds(900);

pub fn page(context: PageContext, id: &Text) -> Option<Page> {
    let workload = &context.site.workload;
    let node = workload.nodes.get(id)?;
    let mut page = context.page("NODE", &node.name);
    page.fact("ID", id);
    let status = node_status(node);
    page.toned("Status", status.show(context.observation.now), status.tone);
    let beat = heartbeat(context.site, node, context.observation.now);
    page.toned("Heartbeat", beat.show(context.observation.now), beat.tone);
    let own_agent = node.detail.as_ref().map(|detail| Query::Heartbeat(id.clone(), detail.http_address.clone()));
    for query in own_agent.into_iter().chain([Query::Probe(id.clone())]).filter(|_| node.is_ready()) {
        if let Unreadable::Failed(failure) = context.site.why_unread(&query) {
            page.toned("", failure, Tone::Faint);
        }
    }
    let booking = context.site.booking(node);
    for (label, dimension) in [("CPU reserved", Dimension::Cpu), ("Memory reserved", Dimension::Memory)]
        .into_iter()
        .filter(|_| node.capacity.is_some())
    {
        let amounts =
            format!("{} of {} {}", booking.reserved.of(dimension), booking.total.of(dimension), dimension.unit());
        page.cells(label, vec![gauges::reserved(booking, dimension), Cell::text(amounts)]);
    }
    super::usage::of_node(&mut page, context, node);
    if node.is_ready() {
        let answer = predict(&context.as_rule_context(), &[Change::Lose(vec![node.id.clone()])]).placement;
        page.toned("If it is lost", answer.sentence(), Tone::plain_if(answer.stranded.is_empty()));
    }
    page.fact("Address", &node.address);
    page.fact("Datacenter", &node.datacenter);
    page.fact("Pool", &node.pool);
    page.fact("Class", &node.class);
    page.fact("Version", &node.version);
    page.fact("Consul", node.consul().map(|link| format!("{} in {}", link.node, link.datacenter)).unwrap_or_default());
    if node.detail.is_none() {
        page.toned("Events", context.site.why_unread(&Query::Node(id.clone())), Tone::Caution);
    }
    let is_news = |each: &&Arc<Allocation>| {
        !each.is_terminal()
            || (each.status != ClientStatus::Complete && context.observation.now.since(each.modified) < NEWS_FOR)
    };
    let ended = workload.on_node(id).filter(|each| !is_news(each)).count();
    page.fact(
        "Ended",
        if ended > 0 { format!("{}, which :allocations lists", counted(ended, "allocation")) } else { String::new() },
    );
    links::findings(&mut page, context, &ObjectRef::node(node));
    links::allocations(&mut page, context, workload.on_node(id).filter(is_news));
    let events = node.events().iter().rev().map(|event| {
        (
            vec![Cell::clock(event.at), Cell::text(&event.message).toned(Tone::plain_if(!event.is_missed_heartbeat()))],
            None,
        )
    });
    page.table("Events", &["UTC", "EVENT"], events);
    Some(page)
}
