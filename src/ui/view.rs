//! What a screen is given to show.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::cluster::{Cluster, ObjectRef, Site, SiteId, Text};
use crate::diagnosis::observation::Observation;

/// In allocations, jobs, registrations or rows.
pub const LARGE: usize = 2000;

/// What a screen shows: a moment, in one site or in all.
#[derive(Clone)]
pub struct View {
    pub observation: Arc<Observation>,
    pub scope: Option<SiteId>,
    /// Narrows the tables. It never hides a finding.
    pub namespace: Option<Text>,
    /// The observation is from a recording, so nothing live may be shown beside it.
    pub is_past: bool,
    pub redraw: Arc<Notify>,
}

/// The part of an observation that a view shows.
pub type ViewFilter = (Option<SiteId>, Option<Text>);

impl View {
    pub fn filter(&self) -> ViewFilter {
        (self.scope.clone(), self.namespace.clone())
    }

    /// Going through all of it would take longer than a key may wait.
    pub fn is_large(&self) -> bool {
        let rows = |Site { workload, registry, .. }: &Site| {
            workload.allocations.len().max(workload.jobs.len()).max(registry.len())
        };
        self.has_many_findings() || self.sites().map(|(_, site)| rows(site)).sum::<usize>() > LARGE
    }

    pub fn has_many_findings(&self) -> bool {
        self.observation.incidents.iter().map(|incident| incident.findings.len()).sum::<usize>() > LARGE / 10
    }

    pub fn covers(&self, site: &SiteId) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope == site)
    }

    pub fn sites(&self) -> impl Iterator<Item = (&Cluster, &Site)> {
        self.observation.sites().filter(|(_, site)| self.covers(&site.id))
    }

    pub fn not_checked(&self) -> impl Iterator<Item = &crate::cluster::NotChecked> {
        self.observation
            .not_checked
            .iter()
            .filter(|unchecked| unchecked.site.as_ref().is_none_or(|site| self.covers(site)))
    }
}

/// Where `enter` leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub site: SiteId,
    pub object: ObjectRef,
}

impl Target {
    pub fn new(site: &SiteId, object: ObjectRef) -> Self {
        Self { site: site.clone(), object }
    }
}
