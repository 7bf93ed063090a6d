//! Follows any number of logs into one buffer, and comes back after a break.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::line_buffer::{Label, LogPosition};
use crate::client::api::{Result, SiteApi};
use crate::client::lookup::{Connections, LineBuffer};
use crate::cluster::{AgentRef, SiteId, Text, seconds};

/// Each is a connection, and an agent allows a client 100.
pub const MOST_STREAMS: usize = 32;
const BACKLOG: usize = 64 << 10;
/// Bytes a second from all sources. Past this we hang up for a moment: every byte passes through a server.
const FLOOD: usize = 2 << 20;
const HISTORY_ARRIVES_IN: Duration = seconds(1);
const LONGEST_PAUSE: Duration = seconds(16);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogSource {
    Task { allocation: Text, task: Text, stream: &'static str },
    Agent { agent: AgentRef, level: &'static str },
}

/// One log, and what its lines are marked with.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogFeed {
    pub site: SiteId,
    pub source: LogSource,
    pub label: Label,
}

struct Shared {
    buffer: LineBuffer,
    /// When the present second began, and the bytes since.
    meter: (Instant, usize),
}

#[derive(Clone)]
struct Sink {
    shared: Arc<Mutex<Shared>>,
    changed: Arc<Notify>,
}

impl Sink {
    fn change<T>(&self, change: impl FnOnce(&mut Shared) -> T) -> T {
        let outcome = change(&mut self.shared.lock().unwrap_or_else(PoisonError::into_inner));
        self.changed.notify_one();
        outcome
    }
}

/// Dropping it closes every stream.
pub struct Follower {
    connections: Connections,
    sink: Sink,
    feeds: BTreeMap<LogFeed, JoinSet<()>>,
    backlog: usize,
}

impl Follower {
    pub fn new(connections: Connections, changed: Arc<Notify>) -> Self {
        let shared = Arc::new(Mutex::new(Shared { buffer: LineBuffer::default(), meter: (Instant::now(), 0) }));
        Self { connections, sink: Sink { shared, changed }, feeds: BTreeMap::new(), backlog: BACKLOG }
    }

    pub fn without_history(self) -> Self {
        Self { backlog: 0, ..self }
    }

    pub fn with_history(self) -> Self {
        Self { backlog: BACKLOG, ..self }
    }

    /// What has come since the last call.
    pub fn take(&self) -> LineBuffer {
        std::mem::take(&mut self.sink.shared.lock().unwrap_or_else(PoisonError::into_inner).buffer)
    }

    pub fn buffer(&self) -> LineBuffer {
        self.sink.shared.lock().unwrap_or_else(PoisonError::into_inner).buffer.clone()
    }

    /// Starts those that are new, and ends all others.
    pub fn follow(&mut self, wanted: &[LogFeed]) {
        self.feeds.retain(|feed, _| wanted.contains(feed));
        for feed in wanted {
            self.feeds.entry(feed.clone()).or_insert_with(|| {
                let task = keep_following(
                    self.connections.clone(),
                    feed.clone(),
                    self.backlog / wanted.len().div_ceil(4),
                    self.sink.clone(),
                );
                JoinSet::from_iter([task])
            });
        }
    }
}

async fn keep_following(connections: Connections, feed: LogFeed, mut backlog: usize, sink: Sink) {
    let (mut pause, mut last_said) = (seconds(1), Text::default());
    loop {
        let started = Instant::now();
        let said = match read(&connections, &feed, &mut backlog, &sink).await {
            Ok(()) => {
                (pause, last_said) = (seconds(1), Text::default());
                "more than 2 MiB a second: skipping ahead".into()
            }
            Err(failure) if backlog == 0 => format!("{failure}; lines may be missed until it is back").into(),
            Err(failure) => failure.message,
        };
        if started.elapsed() > LONGEST_PAUSE {
            (pause, last_said) = (seconds(1), Text::default());
        }
        if said != last_said {
            sink.change(|shared| shared.buffer.remark(&feed.label, &said));
        }
        sleep(pause).await;
        (pause, last_said) = ((pause * 2).min(LONGEST_PAUSE), said);
    }
}

/// `Ok` after a flood. Nomad's offsets do not survive a rotation, so only the first stream asks for a backlog.
async fn read(connections: &Connections, feed: &LogFeed, backlog: &mut usize, sink: &Sink) -> Result<()> {
    let region = connections.region(&feed.site)?;
    let mut tail = match &feed.source {
        LogSource::Task { allocation, task, stream } => region.tail(allocation, task, stream, *backlog).await?,
        LogSource::Agent { agent, level } => SiteApi::from(&region).monitor(agent, level).await?,
    };
    let (mut position, opened) = (LogPosition::default(), Instant::now());
    let has_history = *backlog > 0 && matches!(feed.source, LogSource::Task { .. });
    loop {
        let bytes = tail.next().await?;
        position.is_history = has_history && opened.elapsed() < HISTORY_ARRIVES_IN;
        *backlog = 0;
        if bytes.is_empty() && position.unfinished.is_empty() {
            continue;
        }
        let flooded = sink.change(|Shared { buffer, meter }| {
            if bytes.is_empty() {
                buffer.finish(&feed.label, &mut position);
            }
            buffer.write(&feed.label, &mut position, &bytes);
            *meter = if meter.0.elapsed() > seconds(1) {
                (Instant::now(), bytes.len())
            } else {
                (meter.0, meter.1 + bytes.len())
            };
            meter.1 > FLOOD && bytes.len() > BACKLOG / 16
        });
        if flooded {
            return Ok(());
        }
    }
}
