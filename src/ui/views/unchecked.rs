//! `:unchecked`

use crate::model::{Gap, Object, Provider, SiteId};
use crate::ui::view::{Target, View};
use crate::ui::widgets::cell::Cell;
use crate::ui::widgets::rows::{Column, Row, column};
use crate::ui::widgets::theme::Tone;

#[derive(PartialEq)]
pub struct GapRow(Gap);

impl Row for GapRow {
    const TITLE: &str = "NOT CHECKED";
    const COLUMNS: &[Column<Self>] = &[
        column("WHERE", 0, |Self(gap), snapshot| {
            Cell::text(gap.site.as_ref().map_or(gap.cluster.to_string(), |site| snapshot.label(site)))
        }),
        column("WHY", 0, |Self(gap), _| Cell::text(&gap.reason).toned(Tone::Caution)),
        column("RULES", 0, |Self(gap), _| Cell::text(gap.rules.join(", "))),
    ];

    fn collect(view: &View) -> Vec<Self> {
        view.gaps().cloned().map(Self).collect()
    }

    fn target(&self) -> Target {
        let nowhere = || SiteId { cluster: self.0.cluster.clone(), provider: Provider::Nomad, name: "*".into() };
        Target { site: self.0.site.clone().unwrap_or_else(nowhere), object: Object::Site }
    }

    fn is(&self, other: &Self) -> bool {
        self == other
    }
}
