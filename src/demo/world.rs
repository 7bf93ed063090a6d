//! The demo cluster's state.

use std::time::{SystemTime, UNIX_EPOCH};

use tokio::sync::{broadcast, watch};

pub const SECOND: i64 = 1_000_000_000;

/// Unix nanoseconds.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().try_into().unwrap_or(0)
}

pub struct World {
    pub regions: Vec<Region>,
    /// Consul entries that Nomad did not make.
    pub foreign: Vec<Foreign>,
    /// Consul's index.
    pub catalog: watch::Sender<u64>,
}

pub struct Foreign {
    pub id: &'static str,
    pub name: &'static str,
    pub address: &'static str,
    pub port: u16,
}

pub struct Region {
    pub name: &'static str,
    pub servers: Vec<Server>,
    pub leader: usize,
    pub term: u64,
    /// The id of its signing key.
    pub key: String,
    pub index: u64,
    pub nodes: Vec<Node>,
    pub jobs: Vec<Job>,
    pub allocations: Vec<Allocation>,
    /// By the index of the snapshot that stands for each.
    pub saved: Vec<(u64, String, Vec<Job>, Vec<Allocation>)>,
    pub shared_variable: serde_json::Value,
    pub stream: broadcast::Sender<String>,
    pub catalog: watch::Sender<u64>,
    pub random: fastrand::Rng,
}

#[derive(Clone)]
pub struct Server {
    pub id: String,
    pub name: String,
    pub host: String,
    pub healthy: bool,
    pub since: i64,
}

#[derive(Clone)]
pub struct Node {
    pub id: String,
    pub name: String,
    /// Of its own agent, on 127.0.0.1.
    pub port: u16,
    pub silent_since: Option<i64>,
    pub eligible: bool,
    pub is_disk_full: bool,
    /// Where its tasks listen. Nothing dials it.
    pub service_host: String,
    pub status: &'static str,
    pub events: Vec<(i64, &'static str)>,
}

#[derive(Clone)]
pub struct Job {
    pub namespace: &'static str,
    pub id: &'static str,
    pub count: usize,
    pub service: &'static str,
    pub provider: &'static str,
    /// A service that it renders into `local/upstreams`, and the template function that looks it up.
    pub upstream: Option<(&'static str, &'static str)>,
    /// Its check passes while the upstream has an instance that works.
    pub has_check: bool,
    pub region: &'static str,
    pub version: u64,
    pub submitted: i64,
    /// When each version that a scaling replaced was submitted, and its count. They all have one image.
    pub scaled_from: Vec<(i64, usize)>,
}

impl Job {
    /// Newest first, back to the one before the last change of image.
    pub fn versions(&self) -> Vec<Self> {
        let previous = |job: &Self| {
            let mut job = job.clone();
            (job.submitted, job.count) = job.scaled_from.pop().unwrap_or((job.submitted - 86_400 * SECOND, job.count));
            Some(Self { version: job.version.checked_sub(1)?, ..job })
        };
        std::iter::successors(Some(self.clone()), previous).take(self.scaled_from.len() + 2).collect()
    }
}

#[derive(Clone)]
pub struct Allocation {
    pub id: String,
    pub job: Job,
    pub number: usize,
    pub node: Node,
    pub port: u16,
    pub status: &'static str,
    pub next: String,
    pub registered: bool,
    /// Its file, if that has stopped being rendered.
    pub stuck_file: Option<String>,
    /// What its task wrote before each exit, once it has begun to crash.
    pub error: Option<&'static str>,
    pub restarts: u64,
    pub created: i64,
    pub index: u64,
    /// Time, type and message.
    pub events: Vec<(i64, &'static str, &'static str)>,
}

impl World {
    pub fn render(&self, allocation: &Allocation) -> Option<String> {
        let (pool, _) = allocation.job.upstream?;
        let regions = self.regions.iter();
        let members =
            regions.flat_map(|region| &region.allocations).filter(|each| each.registered && each.job.service == pool);
        let lines = members.map(|each| format!("  server {}:{};\n", each.node.service_host, each.port));
        let fresh = format!("upstream {pool} {{\n{}}}\n", lines.collect::<Vec<_>>().concat());
        Some(allocation.stuck_file.clone().unwrap_or(fresh))
    }
}

impl Region {
    pub fn works(&self, allocation: &Allocation) -> bool {
        let serves = |(pool, _)| self.allocations.iter().any(|each| each.job.service == pool && self.works(each));
        allocation.status == "running"
            && allocation.job.upstream.filter(|_| allocation.job.has_check).is_none_or(serves)
    }
}

impl Allocation {
    pub fn is_wanted(&self) -> bool {
        matches!(self.status, "running" | "pending")
    }

    pub fn service_id(&self) -> String {
        format!("_nomad-task-{}-group-app-{}-http", self.id, self.job.service)
    }
}

#[cfg(test)]
mod tests {
    use crate::demo::{json, script};

    #[test]
    fn scaling_adds_a_version_with_the_same_image() {
        let mut job = script::initial_world().regions[0].jobs[0].clone();
        let before: Vec<_> = job.versions().iter().map(json::job).collect();
        job.scaled_from.push((job.submitted, job.count));
        (job.version, job.submitted) = (job.version + 1, super::now());
        let after: Vec<_> = job.versions().iter().map(json::job).collect();
        assert_eq!((&after[1..], &after[0]["TaskGroups"]), (&before[..], &before[0]["TaskGroups"]));
    }
}
