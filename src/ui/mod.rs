//! The dashboard. It draws snapshots and never waits for a cluster.

mod app;
mod chrome;
mod commands;
mod screens;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod widgets;

use std::sync::Arc;

use tokio::sync::Notify;

pub use self::app::App;
pub use self::chrome::Banner;
pub use self::terminal::run;
use crate::engine::Snapshot;
use crate::lookup::Directory;
use crate::model::{Object, SiteId};
use crate::state::{Cluster, Site};

/// How the screens reach beyond the snapshot.
#[derive(Clone, Default)]
pub struct Links {
    pub directory: Directory,
    /// Rung by background work that has something to show.
    pub redraw: Arc<Notify>,
}

/// What a screen shows: a moment, in one site or in all.
#[derive(Clone)]
struct View {
    snapshot: Arc<Snapshot>,
    scope: Option<SiteId>,
}

impl View {
    fn covers(&self, site: &SiteId) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope == site)
    }

    fn sites(&self) -> impl Iterator<Item = (&Cluster, &Site)> {
        self.snapshot.sites().filter(|(_, site)| self.covers(&site.id))
    }

    fn gaps(&self) -> impl Iterator<Item = &crate::model::Gap> {
        self.snapshot.gaps.iter().filter(|gap| gap.site.as_ref().is_none_or(|site| self.covers(site)))
    }
}

/// Where `enter` leads.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Target {
    site: SiteId,
    object: Object,
}

impl Target {
    fn new(site: &SiteId, object: Object) -> Self {
        Self { site: site.clone(), object }
    }
}
