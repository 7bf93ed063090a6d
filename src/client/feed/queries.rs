//! Serves the engine's queries for one site, within its rate limits.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use tokio::time::sleep_until;

use crate::client::api::SiteApi;
use crate::client::feed::prelude::*;

/// How often queries that had to wait are looked at again.
const REVISIT: Duration = Duration::from_millis(200);

const REVISIT_AT_REST: Duration = Duration::from_millis(1500);
/// An answered query may stay pending until the engine's next tick.
const ENGINE_CATCH_UP: Duration = Duration::from_millis(1300);

/// A queue with a limit on requests in flight, and on requests a second.
struct RateLimitedQueue {
    queue: VecDeque<Query>,
    in_flight: usize,
    width: usize,
    interval: Duration,
    burst: u32,
    /// When the queue will have earned back all that it has spent.
    rested_at: Instant,
}

impl RateLimitedQueue {
    fn new(priority: Priority) -> Self {
        let (width, interval_millis, burst) = match priority {
            Priority::FullRead => (7, 0, 0),
            Priority::Urgent => (3, 125, 40),
            Priority::Probe => (4, 125, 40),
            Priority::Checks => (8, 10, CHECKS_READ_AT_ONCE),
            Priority::OtherChecks => (8, 200, CHECKS_READ_AT_ONCE),
            Priority::CheckSweep => (2, 200, 5),
            Priority::Files => (2, 700, 40),
            Priority::Heartbeat => (4, 200, 40),
            Priority::Servers => (4, 500, 60),
            Priority::Evidence => (6, 1000, 60),
            Priority::Asked => (4, 200, 200),
            Priority::Listening => (4, 100, 10),
            Priority::Background => (2, 2000, 40),
            Priority::Sweep => (1, 1800, 5),
            Priority::Trickle => (1, 10_000, 2),
        };
        let interval = Duration::from_millis(interval_millis);
        Self { queue: VecDeque::new(), in_flight: 0, width, interval, burst, rested_at: Instant::now() }
    }

    fn take(&mut self, now: Instant) -> Option<Query> {
        if self.in_flight >= self.width || self.rested_at > now + self.interval * self.burst {
            return None;
        }
        let query = self.queue.pop_front()?;
        self.rested_at = self.rested_at.max(now) + self.interval;
        self.in_flight += 1;
        Some(query)
    }
}

/// A query that has been tried. If the answer does not satisfy it, it is repeated ever more slowly.
struct Attempt {
    /// `None` while in flight.
    again_at: Option<Instant>,
    backoff: Backoff,
}

struct Scheduler {
    queues: HashMap<Priority, RateLimitedQueue>,
    attempts: HashMap<Query, Attempt>,
    /// After a failure that is the region's and not one query's, everything waits.
    paused_until: Instant,
    trouble: Backoff,
}

impl Scheduler {
    fn new() -> Self {
        let trouble = Backoff::up_to(seconds(8));
        Self { queues: HashMap::default(), attempts: HashMap::default(), paused_until: Instant::now(), trouble }
    }

    fn refill(&mut self, wanted: &[(Priority, Query)], now: Instant) {
        let still_wanted: HashSet<&Query> = wanted.iter().map(|(_, query)| query).collect();
        self.attempts.retain(|query, attempt| attempt.again_at.is_none() || still_wanted.contains(query));
        self.queues.values_mut().for_each(|limited| limited.queue.clear());
        for (priority, query) in wanted {
            let priority = match self.attempts.get(query) {
                None => *priority,
                // A repeat is not bounded by the region's size, so it must keep to a rate.
                Some(Attempt { again_at: Some(at), .. }) if *at <= now => Priority::Urgent.max(*priority),
                Some(_) => continue,
            };
            self.queues
                .entry(priority)
                .or_insert_with(|| RateLimitedQueue::new(priority))
                .queue
                .push_back(query.clone());
        }
    }

    fn next(&mut self, now: Instant) -> Option<(Priority, Query)> {
        if now < self.paused_until {
            return None;
        }
        let (priority, query) =
            self.queues.iter_mut().find_map(|(priority, limited)| Some((*priority, limited.take(now)?)))?;
        let first = || Attempt { again_at: None, backoff: Backoff::up_to(seconds(60)) };
        self.attempts.entry(query.clone()).or_insert_with(first).again_at = None;
        Some((priority, query))
    }

    fn finish(&mut self, priority: Priority, query: &Query, failure: Option<&Failure>, now: Instant) {
        if let Some(limited) = self.queues.get_mut(&priority) {
            limited.in_flight -= 1;
        }
        if let Some(attempt) = self.attempts.get_mut(query) {
            let pause = match failure {
                Some(failure) => attempt.backoff.after(failure),
                None => attempt.backoff.step().max(ENGINE_CATCH_UP),
            };
            attempt.again_at = Some(now + pause);
        }
        match failure {
            None => self.trouble.reset(),
            Some(Failure { kind, .. })
                if query.urgent_priority() != Priority::Urgent && *kind != FailureKind::Throttled => {}
            Some(failure) if failure.is_lasting() || failure.kind == FailureKind::NotFound => {}
            Some(failure) if now >= self.paused_until => self.paused_until = now + self.trouble.after(failure),
            Some(_) => {}
        }
    }
}

pub async fn serve(feed: Feed, site: SiteApi, mut pending_queries: watch::Receiver<PendingQueries>) {
    let mut scheduler = Scheduler::new();
    let mut running = JoinSet::new();
    let mut wanted: Arc<[(Priority, Query)]> = Arc::default();
    let mut refill_at = Instant::now();
    pending_queries.mark_changed();
    loop {
        while let Some((priority, query)) = scheduler.next(Instant::now()) {
            running.spawn(fetch(feed.clone(), site.clone(), priority, query));
        }
        tokio::select! {
            Some(Ok((priority, query, failure))) = running.join_next() => {
                scheduler.finish(priority, &query, failure.as_ref(), Instant::now());
                continue;
            }
            changed = pending_queries.changed() => {
                if changed.is_err() {
                    return;
                }
                wanted = pending_queries.borrow().get(&feed.site).cloned().unwrap_or_default();
            }
            () = sleep_until(refill_at), if !wanted.is_empty() => {}
        }
        scheduler.refill(&wanted, Instant::now());
        refill_at = Instant::now()
            + if wanted.iter().all(|(priority, _)| *priority >= Priority::Background) {
                REVISIT_AT_REST
            } else {
                REVISIT
            };
    }
}

async fn fetch(feed: Feed, site: SiteApi, priority: Priority, query: Query) -> (Priority, Query, Option<Failure>) {
    // A verdict rests on a prompt read, so that one goes to the leader.
    let site = SiteApi { consistent: priority == Priority::Urgent, ..site };
    // A read that hangs at a client must not hold a place that the servers' own data needs.
    let goes_to_client = query.urgent_priority() != Priority::Urgent;
    let read = Box::pin(query.clone().fetch(&site));
    let reply = if goes_to_client { feed.admitted_to_cluster(read).await } else { feed.admitted(read).await };
    let failure = reply.failure().cloned();
    if let Some(failure) = &failure {
        tracing::debug!("{} {query:?}: {failure}", feed.site);
    }
    feed.reply(reply).await;
    (priority, query, failure)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many requests a minute of `wanted` costs when each is answered at once, with `failure`.
    fn requests(wanted: &[(Priority, Query)], failure: Option<&Failure>) -> usize {
        let (mut scheduler, start, mut count) = (Scheduler::new(), Instant::now(), 0);
        for now in (1..=300).map(|tick| start + REVISIT * tick) {
            scheduler.refill(wanted, now);
            while let Some((priority, query)) = scheduler.next(now) {
                scheduler.finish(priority, &query, failure, now);
                count += 1;
            }
        }
        count
    }

    fn nodes(priority: Priority, count: usize) -> Vec<(Priority, Query)> {
        (0..count).map(|number| (priority, Query::Node(number.to_string().into()))).collect()
    }

    #[test]
    fn a_sync_is_served_in_full_but_its_repeats_keep_to_the_rate() {
        let denied = Failure::new(FailureKind::Denied, "");
        let count = requests(&nodes(Priority::FullRead, 1000), Some(&denied));
        assert!((1000..=1000 + 41 + 60 * 8).contains(&count), "{count}");
    }

    #[test]
    fn background_queries_trickle() {
        let count = requests(&nodes(Priority::Background, 1000), None);
        assert!((65..=71).contains(&count), "{count}");
    }

    #[test]
    fn a_struggling_region_is_left_alone() {
        let count = requests(&nodes(Priority::FullRead, 1000), Some(&Failure::new(FailureKind::Throttled, "")));
        assert!((5..=15).contains(&count), "{count}");
    }

    #[test]
    fn one_failure_is_one_step_of_the_backoff() {
        let (mut scheduler, wanted, now) = (Scheduler::new(), nodes(Priority::Urgent, 1), Instant::now());
        scheduler.refill(&wanted, now);
        let (priority, query) = scheduler.next(now).unwrap();
        scheduler.finish(priority, &query, Some(&Failure::new(FailureKind::NotFound, "")), now);
        assert!(scheduler.attempts[&query].again_at.unwrap() - now < Duration::from_millis(700));
    }
}
