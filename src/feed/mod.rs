//! One task for each source. Each retries by itself, so a dead region delays no other.

mod backoff;
mod catalog;
pub mod clock;
mod discovery;
mod lag;
mod leadership;
pub mod queries;
mod servers;
mod stream;
mod tables;

use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc, watch};

pub use self::clock::now;
pub use self::discovery::{discover, watch_cluster};
use crate::model::{Failure, Input, News, SiteId, Source, Update};

/// Lists and single reads in flight to one region.
const READS_PER_REGION: usize = 6;
/// The same for a whole cluster. All regions are read through one agent, which allows 100 connections a client.
const READS_PER_CLUSTER: usize = 36;
/// Blocking queries in flight to a whole cluster. With more tables than this to follow, they take turns.
const WAITS_PER_CLUSTER: usize = 24;

/// The connections that the sites of one cluster share.
struct ClusterBudget {
    reads: Semaphore,
    waits: Semaphore,
}

impl ClusterBudget {
    fn new() -> Arc<Self> {
        Arc::new(Self { reads: Semaphore::new(READS_PER_CLUSTER), waits: Semaphore::new(WAITS_PER_CLUSTER) })
    }
}

/// Stamps news and hands it to the engine.
#[derive(Clone)]
pub struct Outbox(pub mpsc::Sender<Input>);

impl Outbox {
    pub async fn send(&self, news: News) {
        // A closed channel means that the program is ending.
        let _ = self.0.send(Input { at: now(), news }).await;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Every task's state and events, for the screens and the timeline.
    History,
    /// Task states only where a rule asks for them.
    Verdicts,
}

/// What the tasks of one site share.
#[derive(Clone)]
pub struct Feed {
    site: SiteId,
    depth: Depth,
    outbox: Outbox,
    region_reads: Arc<Semaphore>,
    budget: Arc<ClusterBudget>,
    /// The leader's last index, while autopilot can be read.
    raft_index: watch::Sender<Option<u64>>,
}

impl Feed {
    fn new(site: SiteId, depth: Depth, outbox: Outbox, budget: Arc<ClusterBudget>) -> Self {
        Self {
            site,
            depth,
            outbox,
            region_reads: Arc::new(Semaphore::new(READS_PER_REGION)),
            budget,
            raft_index: watch::Sender::new(None),
        }
    }

    async fn send(&self, update: Update) {
        self.outbox.send(News::Site(self.site.clone(), update)).await;
    }

    async fn fail(&self, source: Source, failure: Failure) {
        tracing::warn!("{} {}: {failure}", self.site, source.label());
        self.send(Update::Failed(source, failure)).await;
    }

    /// Runs a read once the connection budgets allow it.
    async fn admitted<T>(&self, read: impl Future<Output = T>) -> T {
        let _permit = self.region_reads.acquire().await;
        self.admitted_to_cluster(read).await
    }

    async fn admitted_to_cluster<T>(&self, read: impl Future<Output = T>) -> T {
        let _permit = self.budget.reads.acquire().await;
        read.await
    }
}
