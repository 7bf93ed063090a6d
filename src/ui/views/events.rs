//! `:events`

use super::list::{Origin, list_route};
use crate::ui::prelude::*;
use crate::ui::view::LARGE;

pub static ROUTE: Route = list_route::<EventRow>("events", &[], "Nomad's event stream; the last 2,000 of each region");

pub struct EventRow {
    origin: Arc<Origin>,
    event: StreamEvent,
}

/// Every update of a node repeats its latest event, however old that is.
fn without_old_detail(site: &Site, event: &StreamEvent) -> StreamEvent {
    let ObjectRef::Node(id) = &event.object else { return event.clone() };
    let mut own = site.workload.nodes.get(id).into_iter().flat_map(|node| node.events());
    let is_new = own.any(|own| own.message == event.detail && event.received.since(own.at) < seconds(3));
    StreamEvent { detail: if is_new { event.detail.clone() } else { Text::default() }, ..event.clone() }
}

impl Row for EventRow {
    const TITLE: &str = "EVENTS";
    const PREVIEW_FROM: u16 = 160;
    const COLUMNS: &[Column<Self>] = &[
        column("RECEIVED", 0, |row, _| Cell::clock(row.event.received)),
        column("REGION", 3, |row, _| Cell::text(&row.origin.label)),
        column("INDEX", 5, |row, _| Cell::number(row.event.index).toned(Tone::Faint)),
        column("TOPIC", 1, |row, _| Cell::text(row.event.topic)),
        column("ID", 4, |row, _| match &row.event.object {
            ObjectRef::Node(id) | ObjectRef::Allocation(id) | ObjectRef::Evaluation(id) | ObjectRef::Deployment(id) => {
                Cell::id(id)
            }
            _ => Cell::NOTHING,
        }),
        column("NAME", 0, |row, _| Cell::text(&row.event.name)),
        column("STATE", 0, |row, _| Cell::text(&row.event.state)),
        column("DETAIL", 2, |row, _| Cell::text(&row.event.detail)),
    ];

    fn is_large(view: &View) -> bool {
        view.sites().flat_map(|(_, site)| site.recent_events.newest_first()).nth(LARGE).is_some()
    }

    fn collect(view: &View) -> Vec<Self> {
        let mut rows = Origin::rows(
            view,
            |site| site.recent_events.newest_first().map(|event| without_old_detail(site, event)).collect(),
            |origin, event| Self { origin, event },
        );
        rows.sort_by_key(|row| Reverse(row.event.received));
        rows
    }

    fn target(&self) -> Target {
        Target::new(&self.origin.id, self.event.object.clone())
    }

    fn namespace(&self) -> Option<&Text> {
        self.event.job.as_ref().map(|job| &job.namespace)
    }

    fn time(&self) -> Option<Time> {
        Some(self.event.received)
    }
    fn is(&self, other: &Self) -> bool {
        self.event == other.event
    }
}
