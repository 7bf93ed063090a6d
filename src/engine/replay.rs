//! Keeps the state of a recording that holds its own conclusions, so that no rule need run.

use super::{Engine, TICK};
use crate::engine::prelude::*;

impl Engine {
    pub fn step_without_rules(&mut self, now: Time) {
        self.began.get_or_insert(now);
        self.now = Some(now);
        if now.since(self.sites_judged) >= TICK {
            self.sites_judged = now;
            for cluster in &mut self.clusters {
                cluster.take_changes(now);
                cluster.sample(now);
            }
        }
    }

    pub fn set_health(&mut self, site: &SiteId, jobs: &[JobHealth]) {
        if let Some(site) = self.clusters.iter_mut().find_map(|cluster| cluster.sites.get_mut(site)) {
            site.set_health(jobs);
        }
    }
}
