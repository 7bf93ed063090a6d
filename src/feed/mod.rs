//! One task for each source. Each retries by itself, so a dead region delays no other.

mod backoff;
mod catalog;
pub mod clock;
mod discovery;
mod leadership;
mod servers;
mod stream;
mod tables;
mod wants;

use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc};

pub use self::clock::now;
pub use self::discovery::{discover, watch_cluster};
use crate::model::{Failure, Input, News, SiteId, Source, Update};

/// Lists and single reads in flight to one region.
const READS_PER_REGION: usize = 6;
/// The same for a whole cluster. All regions are read through one agent, which allows 100 connections a client.
const READS_PER_CLUSTER: usize = 36;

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
struct Feed {
    site: SiteId,
    depth: Depth,
    outbox: Outbox,
    region_reads: Arc<Semaphore>,
    cluster_reads: Arc<Semaphore>,
}

impl Feed {
    fn new(site: SiteId, depth: Depth, outbox: Outbox, cluster_reads: Arc<Semaphore>) -> Self {
        Self { site, depth, outbox, region_reads: Arc::new(Semaphore::new(READS_PER_REGION)), cluster_reads }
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
        let _permit = self.cluster_reads.acquire().await;
        read.await
    }
}
