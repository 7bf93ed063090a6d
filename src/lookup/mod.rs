//! Reads that a screen asks for and that end with it. Nothing here is kept in the engine or changes a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use similar::TextDiff;

use crate::api::consul::Datacenter;
use crate::api::nomad::Region;
use crate::api::{Result, Transport};
use crate::model::{Failure, FailureKind, Provider, SiteId, Text, seconds};

/// The way to each cluster.
#[derive(Clone, Default)]
pub struct Directory(BTreeMap<(Text, Provider), Arc<Transport>>);

impl Directory {
    pub fn add(&mut self, cluster: &Text, transport: Arc<Transport>) {
        self.0.insert((cluster.clone(), transport.connection.provider), transport);
    }

    pub fn transport(&self, site: &SiteId) -> Result<Arc<Transport>> {
        let unknown = || Failure::new(FailureKind::Setup, format!("{} has no {} address", site.cluster, site.provider));
        self.0.get(&(site.cluster.clone(), site.provider)).cloned().ok_or_else(unknown)
    }

    pub fn region(&self, site: &SiteId) -> Result<Region> {
        Ok(Region::new(self.transport(site)?, site.name.clone()))
    }

    pub fn datacenter(&self, site: &SiteId) -> Result<Datacenter> {
        Ok(Datacenter { transport: self.transport(site)?, name: site.name.clone() })
    }

    /// The lines of a unified diff from one allocation's file to another's.
    pub async fn diff(&self, site: &SiteId, path: &str, from: &Text, to: &Text) -> Result<Vec<Text>> {
        let region = self.region(site)?;
        let (old, new) = tokio::try_join!(region.file(from, path), region.file(to, path))?;
        let diff = TextDiff::configure().timeout(seconds(1)).diff_lines(&old, &new);
        Ok(diff.unified_diff().context_radius(1).to_string().lines().map(Text::new).collect())
    }
}
