//! `:timeline`

use super::list::list_route;
use crate::ui::pictures::lanes;
use crate::ui::prelude::*;

pub static ROUTE: Route = list_route::<TimelineRow>("timeline", &[], "What happened when, in UTC");

#[derive(PartialEq)]
pub struct TimelineRow<const FOLDED: bool = true> {
    site: SiteId,
    entry: TimelineEntry,
}

impl<const FOLDED: bool> Row for TimelineRow<FOLDED> {
    const TITLE: &str = if FOLDED { "TIMELINE" } else { "UNFOLDED TIMELINE" };
    const PICTURE: Option<Picture> = Some(lanes::PICTURE);
    const PREVIEW_FROM: u16 = 160;
    const COLUMNS: &[Column<Self>] = &[
        column("UTC", 0, |row, _| Cell::clock(row.entry.at)),
        column("REGION", 1, |row, observation| Cell::text(observation.label(&row.site))),
        column("TOPIC", 2, |row, _| Cell::text(row.entry.topic.label())),
        column("EVENT", 0, |row, _| Cell::text(&row.entry.text).toned(row.entry.severity)),
    ];

    fn collect(view: &View) -> Vec<Self> {
        let timeline_entries = view.observation.timeline.newest_first().filter(|(_, site)| view.covers(site));
        let rows = if FOLDED { folded(timeline_entries) } else { timeline_entries.cloned().collect() };
        rows.into_iter().map(|(entry, site)| Self { site, entry }).collect()
    }

    fn target(&self) -> Target {
        Target::new(&self.site, self.entry.object.clone().unwrap_or(ObjectRef::Site))
    }

    fn time(&self) -> Option<Time> {
        Some(self.entry.at)
    }
    fn is(&self, other: &Self) -> bool {
        // A folded row's count changes while its burst goes on.
        (&self.site, self.entry.at, self.entry.topic, &self.entry.object)
            == (&other.site, other.entry.at, other.entry.topic, &other.entry.object)
            && (self == other || (self.entry.burst.0.is_some() && self.entry.burst.0 == other.entry.burst.0))
    }
}
