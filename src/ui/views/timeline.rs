//! `:timeline`

use crate::model::{Object, SiteId, Time};
use crate::state::Moment;
use crate::ui::view::{Target, View};
use crate::ui::widgets::cell::Cell;
use crate::ui::widgets::rows::{Column, Row, column};

#[derive(PartialEq)]
pub struct MomentRow {
    site: SiteId,
    moment: Moment,
}

impl Row for MomentRow {
    const TITLE: &str = "TIMELINE";
    const COLUMNS: &[Column<Self>] = &[
        column("UTC", 0, |row, _| Cell::clock(row.moment.at)),
        column("REGION", 1, |row, snapshot| Cell::text(snapshot.label(&row.site))),
        column("TOPIC", 2, |row, _| Cell::text(row.moment.topic.label())),
        column("EVENT", 0, |row, _| Cell::text(&row.moment.text).toned(row.moment.severity)),
    ];

    fn collect(view: &View) -> Vec<Self> {
        let moments = view.snapshot.timeline.newest_first().filter(|(_, site)| view.covers(site));
        moments.map(|(moment, site)| Self { site: site.clone(), moment: moment.clone() }).collect()
    }

    fn target(&self) -> Target {
        Target::new(&self.site, self.moment.object.clone().unwrap_or(Object::Site))
    }

    fn moment(&self) -> Option<Time> {
        Some(self.moment.at)
    }
    fn is(&self, other: &Self) -> bool {
        self == other
    }
}
