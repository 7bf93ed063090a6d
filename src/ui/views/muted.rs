//! `:muted`

use super::list::list_route;
use crate::ui::prelude::*;

pub static ROUTE: Route = list_route::<MutedRow>("muted", &[], "Muted findings, where a mute can be ended");

pub struct MutedRow(Arc<Finding>, Mute);

impl Row for MutedRow {
    const TITLE: &str = "MUTED";
    const PREVIEW_FROM: u16 = 160;
    const COLUMNS: &[Column<Self>] = &[
        column("RULE", 0, |Self(finding, _), _| Cell::text(finding.rule).toned(&**finding)),
        column("REGION", 2, |Self(finding, _), observation| Cell::text(observation.label(&finding.site))),
        column("UNTIL", 0, |Self(_, mute), _| Cell::clock(mute.until)),
        column("BY", 3, |Self(_, mute), _| Cell::text(&mute.by)),
        column("REASON", 0, |Self(_, mute), _| Cell::text(&mute.reason)),
        column("SUMMARY", 1, |Self(finding, _), _| Cell::text(&*finding.signal.summary)),
    ];

    fn collect(view: &View) -> Vec<Self> {
        let shown = view.observation.muted.iter().filter(|finding| view.covers(&finding.site));
        shown.filter_map(|finding| Some(Self(Arc::clone(finding), finding.mute.clone()?))).collect()
    }

    fn target(&self) -> Target {
        Target::new(&self.0.site, ObjectRef::Finding(self.0.id.clone()))
    }
}
