//! The dashboard. It draws snapshots and never waits for a cluster.

pub mod app;
mod commands;
mod targets;
pub mod terminal;
#[cfg(test)]
mod tests;
pub mod views;
mod widgets;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::Notify;
use tokio::sync::mpsc;

pub use self::app::App;
pub use self::app::header::Banner;
pub use self::terminal::appearance::Looks;
pub use self::terminal::run;
use crate::actions::Operator;
use crate::engine::Snapshot;
use crate::model::Input;
use crate::model::News;
use crate::model::Object;
use crate::model::SiteId;
use crate::model::Text;
use crate::recording::Reel;
use crate::state::Cluster;
use crate::state::Site;
use crate::store::MuteFile;

/// How the screens reach beyond the snapshot.
#[derive(Clone)]
pub struct Links {
    operator: Operator,
    engine: mpsc::Sender<Input>,
    pub state_folder: Option<PathBuf>,
    pub mutes: Option<MuteFile>,
    /// `None` if nothing is recorded.
    pub reel: Option<Reel>,
    /// Rung by background work that has something to show.
    redraw: Arc<Notify>,
}

impl Links {
    pub fn new(operator: Operator, engine: mpsc::Sender<Input>) -> Self {
        Self { operator, engine, state_folder: None, mutes: None, reel: None, redraw: Arc::default() }
    }

    async fn tell(&self, news: News) {
        // A closed channel means that the program is ending.
        let _ = self.engine.send(Input { at: (self.operator.clock)(), news }).await;
    }
}

/// What a screen shows: a moment, in one site or in all.
#[derive(Clone)]
pub struct View {
    snapshot: Arc<Snapshot>,
    scope: Option<SiteId>,
    /// Narrows the tables. It never hides a finding.
    namespace: Option<Text>,
    /// The snapshot is from a recording, so nothing live may be shown beside it.
    is_past: bool,
    redraw: Arc<Notify>,
}

/// The part of a snapshot that a view shows.
pub type Lens = (Option<SiteId>, Option<Text>);
impl View {
    fn lens(&self) -> Lens {
        (self.scope.clone(), self.namespace.clone())
    }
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
pub struct Target {
    site: SiteId,
    object: Object,
}

impl Target {
    fn new(site: &SiteId, object: Object) -> Self {
        Self { site: site.clone(), object }
    }
}
