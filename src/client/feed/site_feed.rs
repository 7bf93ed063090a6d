//! What the tasks of one site share: the way to the engine, and the limits on connections.

use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc, watch};

use crate::client::feed::clock::now;
use crate::client::input::{Event, Input};
use crate::client::resources::Reply;
use crate::cluster::{Failure, SiteId, Source, Update};

/// Lists and single reads under way for one region. A nearby one has fewer turns, so the next read is already waiting for each.
const READS_PER_REGION: usize = 8;

/// The same for a whole cluster. All regions are read through one agent, which allows 100 connections a client.
pub const READS_PER_CLUSTER: usize = 50;

/// Blocking queries in flight to a whole cluster. With more tables than this to follow, they take turns.
pub const WAITS_PER_CLUSTER: usize = 24;

/// The connections that the sites of one cluster share.
pub struct ClusterBudget {
    reads: Semaphore,
    pub waits: Semaphore,
}

impl ClusterBudget {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { reads: Semaphore::new(READS_PER_CLUSTER), waits: Semaphore::new(WAITS_PER_CLUSTER) })
    }
}

/// Adds the time to each event and hands it to the engine.
#[derive(Clone)]
pub struct InputSender(pub mpsc::Sender<Input>);

impl InputSender {
    pub async fn send(&self, event: Event) {
        // A closed channel means that the program is ending.
        let _ = self.0.send(Input { at: now(), event }).await;
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum Depth {
    /// Every task's state and events, for the screens and the timeline.
    History,
    /// Task states only where a rule asks for them.
    Verdicts,
    /// Only the jobs of these names, with their allocations and services. Every finding about anything else is void.
    Jobs(Arc<[String]>),
}

/// What the tasks of one site share.
#[derive(Clone)]
pub struct Feed {
    pub site: SiteId,
    pub depth: Depth,
    sender: InputSender,
    region_reads: Arc<Semaphore>,
    pub budget: Arc<ClusterBudget>,
    /// The leader's last index, while autopilot can be read.
    pub raft_index: watch::Sender<Option<u64>>,
}

impl Feed {
    pub fn new(site: SiteId, depth: Depth, sender: InputSender, budget: Arc<ClusterBudget>) -> Self {
        Self {
            site,
            depth,
            sender,
            region_reads: Arc::new(Semaphore::new(READS_PER_REGION)),
            budget,
            raft_index: watch::Sender::new(None),
        }
    }

    pub async fn send(&self, update: Update) {
        self.sender.send(Event::Site(self.site.clone(), update)).await;
    }

    pub async fn reply(&self, reply: Reply) {
        self.sender.send(Event::Reply(self.site.clone(), Box::new(reply))).await;
    }

    pub async fn fail(&self, source: Source, failure: Failure) {
        tracing::warn!("{} {}: {failure}", self.site, source.label());
        self.send(Update::Failed(source, failure)).await;
    }

    /// Runs a read once the connection budgets allow it.
    pub async fn admitted<T>(&self, read: impl Future<Output = T>) -> T {
        let _permit = self.region_reads.acquire().await;
        self.admitted_to_cluster(read).await
    }

    pub async fn admitted_to_cluster<T>(&self, read: impl Future<Output = T>) -> T {
        let _permit = self.budget.reads.acquire().await;
        read.await
    }
}
