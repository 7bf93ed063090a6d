//! Polls the resource use and the health checks of the allocation or node that is on screen.

use std::time::Duration;

use tokio::time::sleep;

use crate::api::Result;
use crate::lookup::{Directory, Resources};
use crate::model::{CheckResult, Failure, SiteId, Text, seconds};

const EVERY: Duration = seconds(2);
const SAMPLES_KEPT: usize = 30;

/// What there is to ask about.
#[derive(Clone, PartialEq)]
pub struct Subjects {
    pub site: SiteId,
    pub id: Text,
    pub is_node: bool,
    pub has_nomad_services: bool,
    /// The datacenter and the node at which its Consul entries are.
    pub consul: Option<(SiteId, Text)>,
}

#[derive(Clone, Default)]
pub struct Vitals {
    pub limits: Option<Resources>,
    /// Oldest first. Empty while it cannot be read.
    pub usage: Vec<Resources>,
    pub checks: Vec<CheckResult>,
    pub failures: Vec<Failure>,
}

impl Directory {
    /// Never ends.
    pub async fn watch_vitals(self, subjects: Subjects, report: impl Fn(Vitals)) {
        let mut vitals = Vitals::default();
        loop {
            let (usage, checks) = tokio::join!(self.sample(&subjects, &mut vitals), self.checks(&subjects));
            if usage.is_err() {
                vitals.usage.clear();
            }
            vitals.checks = checks.clone().unwrap_or_default();
            vitals.failures = usage.err().into_iter().chain(checks.err()).collect();
            vitals.failures.dedup();
            report(vitals.clone());
            sleep(if vitals.failures.is_empty() { EVERY } else { EVERY * 3 }).await;
        }
    }

    async fn sample(&self, Subjects { site, id, is_node, .. }: &Subjects, vitals: &mut Vitals) -> Result<()> {
        let region = self.region(site)?;
        if vitals.limits.is_none() {
            vitals.limits =
                Some(if *is_node { region.node_limits(id).await? } else { region.allocation_limits(id).await? });
        }
        vitals.usage.push(if *is_node { region.node_usage(id).await? } else { region.allocation_usage(id).await? });
        vitals.usage.drain(..vitals.usage.len().saturating_sub(SAMPLES_KEPT));
        Ok(())
    }

    async fn checks(&self, subjects: &Subjects) -> Result<Vec<CheckResult>> {
        let mut checks = Vec::new();
        if subjects.has_nomad_services {
            checks.extend(self.region(&subjects.site)?.checks(&subjects.id).await?);
        }
        if let Some((datacenter, node)) = &subjects.consul {
            checks.extend(self.datacenter(datacenter)?.checks(node, &subjects.id).await?);
        }
        Ok(checks)
    }
}
