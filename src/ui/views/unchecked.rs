//! `:unchecked`

use super::list::list_route;
use crate::ui::prelude::*;

pub static ROUTE: Route =
    list_route::<NotCheckedRow>("unchecked", &["gaps"], "Everything that is not checked, and why");

#[derive(PartialEq)]
pub struct NotCheckedRow(NotChecked);

impl Row for NotCheckedRow {
    const TITLE: &str = "NOT CHECKED";
    const PREVIEW_FROM: u16 = 160;
    const COLUMNS: &[Column<Self>] = &[
        column("WHERE", 0, |Self(unchecked), observation| {
            Cell::text(unchecked.site.as_ref().map_or(unchecked.cluster.to_string(), |site| observation.label(site)))
        }),
        column("WHY", 0, |Self(unchecked), _| Cell::text(&unchecked.reason).toned(Tone::Caution)),
        column("RULES", 0, |Self(unchecked), _| Cell::text(unchecked.rule_names())),
    ];

    fn collect(view: &View) -> Vec<Self> {
        view.not_checked().cloned().map(Self).collect()
    }

    fn target(&self) -> Target {
        let nowhere = || SiteId { cluster: self.0.cluster.clone(), provider: Provider::Nomad, name: "*".into() };
        Target { site: self.0.site.clone().unwrap_or_else(nowhere), object: ObjectRef::Site }
    }

    fn is(&self, other: &Self) -> bool {
        self == other
    }
}
