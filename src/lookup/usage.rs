//! Polls the resource use and the health checks of the allocation or node that is on screen.

use std::time::Duration;

use tokio::time::sleep;

use crate::api::Result;
use crate::lookup::{Connections, Resources};
use crate::model::{CheckResult, Failure, SiteId, Text, seconds};

const EVERY: Duration = seconds(2);
const SAMPLES_KEPT: usize = 30;

/// What there is to ask about.
#[derive(Clone, PartialEq)]
pub struct UsageSource {
    pub site: SiteId,
    pub id: Text,
    pub is_node: bool,
    pub has_nomad_services: bool,
    /// The datacenter and the node at which its Consul entries are.
    pub consul: Option<(SiteId, Text)>,
}

#[derive(Clone, Default)]
pub struct Usage {
    pub limits: Option<Resources>,
    /// Oldest first. Empty while it cannot be read.
    pub samples: Vec<Resources>,
    pub checks: Vec<CheckResult>,
    pub failures: Vec<Failure>,
}

impl Connections {
    /// Never ends.
    pub async fn watch_usage(self, source: UsageSource, report: impl Fn(Usage)) {
        let mut usage = Usage::default();
        loop {
            let (sampled, checks) = tokio::join!(self.sample(&source, &mut usage), self.checks(&source));
            if sampled.is_err() {
                usage.samples.clear();
            }
            usage.checks = checks.clone().unwrap_or_default();
            usage.failures = sampled.err().into_iter().chain(checks.err()).collect();
            usage.failures.dedup();
            report(usage.clone());
            sleep(if usage.failures.is_empty() { EVERY } else { EVERY * 3 }).await;
        }
    }

    async fn sample(&self, UsageSource { site, id, is_node, .. }: &UsageSource, usage: &mut Usage) -> Result<()> {
        let region = self.region(site)?;
        if usage.limits.is_none() {
            usage.limits =
                Some(if *is_node { region.node_limits(id).await? } else { region.allocation_limits(id).await? });
        }
        usage.samples.push(if *is_node { region.node_usage(id).await? } else { region.allocation_usage(id).await? });
        usage.samples.drain(..usage.samples.len().saturating_sub(SAMPLES_KEPT));
        Ok(())
    }

    async fn checks(&self, source: &UsageSource) -> Result<Vec<CheckResult>> {
        let mut checks = Vec::new();
        if source.has_nomad_services {
            checks.extend(self.region(&source.site)?.checks(&source.id).await?);
        }
        if let Some((datacenter, node)) = &source.consul {
            checks.extend(self.datacenter(datacenter)?.checks(node, |id| id.contains(&*source.id)).await?);
        }
        Ok(checks)
    }
}
