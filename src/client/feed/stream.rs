//! Keeps a Nomad region current: subscribe, list, follow, and on a break resume or start over.
//!
//! Nomad gives no sign when a subscription has skipped events. A resume counts only if the first frame is the last
//! one that we had; anything else lists every table again.

use super::raft_index::IndexWatch;
use super::{lag, now, tables};
use crate::client::api::nomad::{EventStream, Frame};
use crate::client::feed::prelude::*;

const NAMESPACES_EVERY: Duration = seconds(5);
/// The server replays its buffer at once, so a frame that has not come by now is not in it.
const REPLAY_TIMEOUT: Duration = seconds(2);
/// Subscriptions in a row that failed or soon broke, after which we poll between attempts.
const ATTEMPTS_BEFORE_POLLING: u32 = 3;
/// A stream that lasted this long was healthy, so its end does not lengthen the next wait.
const HEALTHY_STREAM: Duration = seconds(30);
/// Between two trials of a stream that keeps failing. Going back to it costs a full read, so the pause grows.
const TRIAL_PAUSE: (Duration, Duration) = (seconds(8), seconds(240));
/// How often the engine hears that the blocking queries go on.
const STILL_POLLING: Duration = seconds(4);

struct Follower {
    feed: Feed,
    region: Region,
    /// The last frame that the engine has, if its tables were complete up to there.
    position: Option<u64>,
    lists: JoinSet<()>,
    polling: bool,
    trial_pause: Duration,

    /// Those that existed before the subscription. On Nomad 1.11 it covers no others.
    namespaces: Vec<Text>,
}

pub async fn watch(feed: Feed, region: Region) {
    let lists = JoinSet::new();
    let mut follower = Follower {
        feed,
        region,
        position: None,
        lists,
        polling: false,
        trial_pause: TRIAL_PAUSE.0,
        namespaces: Vec::new(),
    };
    let mut backoff = Backoff::up_to(seconds(8));
    let mut failed_attempts = 0;
    loop {
        let started = Instant::now();
        let failure = match follower.subscribe().await {
            Ok(stream) => {
                let Err(failure) = follower.follow(stream).await else { continue };
                failure
            }
            Err(failure) => failure,
        };
        if started.elapsed() > HEALTHY_STREAM {
            backoff.reset();
            failed_attempts = 0;
            if !failure.is_stream_held_back() {
                follower.trial_pause = TRIAL_PAUSE.0;
            }
        } else {
            failed_attempts += 1;
        }
        follower.feed.fail(Source::Changes, failure.clone()).await;
        // While the whole API is away, polling would only add load, and cost us the chance to resume.
        let keeps_failing = failure.is_stream_held_back() || failed_attempts >= ATTEMPTS_BEFORE_POLLING;
        if failure.is_lasting() || (keeps_failing && follower.region.namespaces().await.is_ok()) {
            follower.poll_until_the_stream_works().await;
            continue;
        }
        if follower.position.is_none() {
            follower.poll_once().await;
        }
        sleep(backoff.after(&failure)).await;
    }
}

impl Follower {
    async fn subscribe(&mut self) -> Result<EventStream> {
        let namespaces = self.region.namespaces().await;

        if let Some(namespaces) = namespaces.ok().filter(|namespaces| *namespaces != self.namespaces) {
            self.namespaces = namespaces;
            self.position = None;
        }
        self.region.subscribe(self.position.unwrap_or(0)).await
    }

    /// `Ok` means that the stream is fine but must be opened again.
    async fn follow(&mut self, mut stream: EventStream) -> Result<()> {
        let first = match self.position {
            Some(_) => timeout(REPLAY_TIMEOUT, first_events(&mut stream)).await.ok().transpose()?,
            None => None,
        };
        if first.as_ref().is_none_or(|frame| Some(frame.index) != self.position) {
            tracing::info!("{}: following the event stream; listing every table", self.feed.site);
            self.lists.shutdown().await;
            self.feed.send(Update::Resync).await;
            self.lists = tables::keep_listed(&self.feed, &self.region);
            self.position = Some(0);
        }
        self.polling = false;
        self.feed.send(Update::Following(Mode::Streaming)).await;
        if let Some(frame) = first {
            self.deliver(frame).await;
        }
        let region = self.region.clone();
        let outdated = outdated(&region, self.namespaces.clone(), IndexWatch::new(&self.feed));
        let rewound = rewound(&region, IndexWatch::new(&self.feed));
        let (feed, reached) = (self.feed.clone(), watch::Sender::new(self.position.unwrap_or(0)));
        let lag = lag::noticed(&feed, &region, reached.subscribe());
        tokio::pin!(outdated, rewound, lag);
        loop {
            tokio::select! {
                frame = stream.next() => {
                    self.deliver(frame?).await;
                    reached.send_replace(self.position.unwrap_or(0));
                }
                failure = &mut lag => return Err(failure),
                outcome = &mut outdated => return outcome,
                () = &mut rewound => {
                    self.position = None;
                    return Ok(());
                }
            }
        }
    }

    async fn deliver(&mut self, mut frame: Frame) {
        self.region.mask_task_events(frame.changes.iter_mut().filter_map(Change::allocation_mut)).await;
        if frame.index > 0 {
            self.position = Some(frame.index);
        }
        self.feed.send(Update::Events(frame.index, frame.changes)).await;
    }

    async fn start_polling(&mut self) {
        self.position = None;
        self.lists.shutdown().await;
        if !std::mem::replace(&mut self.polling, true) {
            tracing::info!("{}: polling in place of the event stream", self.feed.site);
            self.feed.send(Update::Resync).await;
        }
        self.feed.send(Update::Following(Mode::Polling)).await;
    }

    async fn poll_once(&mut self) {
        let started = Instant::now();
        self.start_polling().await;
        tables::list_all(&self.feed, &self.region).await;
        sleep((started.elapsed() * tables::REST_FACTOR).min(seconds(20))).await;
    }

    async fn poll_until_the_stream_works(&mut self) {
        self.start_polling().await;
        self.lists = tables::follow_by_blocking_queries(&self.feed, &self.region);
        let (feed, region, pause) = (&self.feed, &self.region, &mut self.trial_pause);
        let heartbeats = async {
            loop {
                sleep(STILL_POLLING).await;
                feed.send(Update::Following(Mode::Polling)).await;
            }
        };
        let trials = async {
            loop {
                sleep(*pause).await;
                *pause = (*pause * 2).min(TRIAL_PAUSE.1);
                if let Ok(stream) = region.subscribe(0).await
                    && stream.arrives_whole().await
                {
                    return;
                }
            }
        };
        tokio::select! {
            () = heartbeats => {}
            () = trials => {}
            () = region.transport.rerouted() => {}
        }
    }
}

async fn first_events(stream: &mut EventStream) -> Result<Frame> {
    loop {
        let frame = stream.next().await?;
        if frame.index > 0 {
            return Ok(frame);
        }
    }
}

/// Ends when the state has gone back, as in a restore. The stream may stay open and silent for long after that.
async fn rewound(region: &Region, mut raft_index: IndexWatch) {
    let mut highest = 0;
    loop {
        if raft_index.may_have_moved()
            && let Ok(index) = region.jobs_index().await
        {
            if index < highest && region.consistent().jobs_index().await.is_ok_and(|index| index < highest) {
                return;
            }
            highest = highest.max(index);
        }
        sleep(NAMESPACES_EVERY).await;
    }
}

/// Ends when something that the stream itself would never show has made it useless.
async fn outdated(region: &Region, namespaces: Vec<Text>, mut raft_index: IndexWatch) -> Result<()> {
    let polls = async {
        loop {
            // The monotonic clock stands still while a laptop sleeps, so the stream's own time-out would be late.
            let before = now();
            sleep(NAMESPACES_EVERY).await;
            if now().since(before) > NAMESPACES_EVERY * 3 {
                return Err(Failure::new(FailureKind::Interrupted, "this machine was asleep"));
            }
            if !raft_index.may_have_moved() {
                continue;
            }
            match region.namespaces().await {
                Ok(current) if current != namespaces => return Ok(()),
                // Nomad 1.11 leaves the stream of an expired token open and silent.
                Err(failure) if failure.kind == FailureKind::Denied => return Err(failure),
                _ => {}
            }
        }
    };
    tokio::select! {
        outcome = polls => outcome,
        () = region.transport.rerouted() => Ok(()),
    }
}
