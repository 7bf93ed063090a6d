//! What a detail page is built from.

use crate::engine::Snapshot;
use crate::lookup::Vitals;
use crate::model::Object;
use crate::state::{Cluster, Currency, Site};
use crate::ui::view::Target;
use crate::ui::widgets::page::Page;
use crate::ui::widgets::theme::Tone;

/// Where an object is.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub snapshot: &'a Snapshot,
    pub cluster: &'a Cluster,
    pub site: &'a Site,
    pub vitals: Option<&'a Vitals>,
}

impl Scene<'_> {
    pub fn page(&self, kind: &str, name: impl std::fmt::Display) -> Page {
        let mut page = Page::titled(format!("{kind} {name} in {}", self.snapshot.label(&self.site.id)));
        let currency = self.site.currency(self.snapshot.now);
        if !matches!(currency, Currency::Live | Currency::Polled) {
            page.toned("Data", currency, Tone::Caution);
        }
        page
    }

    pub fn target(&self, object: Object) -> Target {
        Target::new(&self.site.id, object)
    }
}
