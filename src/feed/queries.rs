//! Serves the engine's wants for one region, within its rate limits.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::backoff::Backoff;
use crate::api::nomad::Region;
use crate::feed::site_feed::Feed;
use crate::model::{Demand, Failure, FailureKind, Pace, Update, Want, seconds};

/// How often wants that had to wait are looked at again.
const REVISIT: Duration = Duration::from_millis(200);

/// An answered want may stay in the demand until the engine's next tick.
const ENGINE_CATCH_UP: Duration = Duration::from_millis(1300);

/// A queue with a limit on requests in flight, and on requests a second.
struct Lane {
    queue: VecDeque<Want>,
    in_flight: usize,
    width: usize,
    interval: Duration,
    burst: u32,
    /// When the lane will have earned back all that it has spent.
    rested_at: Instant,
}

impl Lane {
    fn new(pace: Pace) -> Self {
        let (width, interval_millis, burst) = match pace {
            Pace::Sync => (5, 0, 0),
            Pace::Prompt => (3, 125, 40),
            Pace::Probe => (4, 125, 40),
            Pace::Files => (2, 700, 40),
            Pace::Heartbeat => (4, 200, 40),
            Pace::Background => (2, 2000, 40),
            Pace::Sweep => (1, 1800, 5),
        };
        let interval = Duration::from_millis(interval_millis);
        Self { queue: VecDeque::new(), in_flight: 0, width, interval, burst, rested_at: Instant::now() }
    }

    fn take(&mut self, now: Instant) -> Option<Want> {
        if self.in_flight >= self.width || self.rested_at > now + self.interval * self.burst {
            return None;
        }
        let want = self.queue.pop_front()?;
        self.rested_at = self.rested_at.max(now) + self.interval;
        self.in_flight += 1;
        Some(want)
    }
}

/// A want that has been tried. If the answer does not satisfy it, it is repeated ever more slowly.
struct Attempt {
    /// `None` while in flight.
    again_at: Option<Instant>,
    backoff: Backoff,
}

struct Scheduler {
    lanes: HashMap<Pace, Lane>,
    attempts: HashMap<Want, Attempt>,
    /// After a failure that is the region's and not one want's, everything waits.
    paused_until: Instant,
    trouble: Backoff,
}

impl Scheduler {
    fn new() -> Self {
        let trouble = Backoff::up_to(seconds(8));
        Self { lanes: HashMap::new(), attempts: HashMap::new(), paused_until: Instant::now(), trouble }
    }

    fn refill(&mut self, wanted: &[(Pace, Want)], now: Instant) {
        let still_wanted: HashSet<&Want> = wanted.iter().map(|(_, want)| want).collect();
        self.attempts.retain(|want, attempt| attempt.again_at.is_none() || still_wanted.contains(want));
        self.lanes.values_mut().for_each(|lane| lane.queue.clear());
        for (pace, want) in wanted {
            let pace = match self.attempts.get(want) {
                None => *pace,
                // A repeat is not bounded by the region's size, so it must keep to a rate.
                Some(Attempt { again_at: Some(at), .. }) if *at <= now => Pace::Prompt.max(*pace),
                Some(_) => continue,
            };
            self.lanes.entry(pace).or_insert_with(|| Lane::new(pace)).queue.push_back(want.clone());
        }
    }

    fn next(&mut self, now: Instant) -> Option<(Pace, Want)> {
        if now < self.paused_until {
            return None;
        }
        let (pace, want) = self.lanes.iter_mut().find_map(|(pace, lane)| Some((*pace, lane.take(now)?)))?;
        let first = || Attempt { again_at: None, backoff: Backoff::up_to(seconds(60)) };
        self.attempts.entry(want.clone()).or_insert_with(first).again_at = None;
        Some((pace, want))
    }

    fn finish(&mut self, pace: Pace, want: &Want, failure: Option<&Failure>, now: Instant) {
        if let Some(lane) = self.lanes.get_mut(&pace) {
            lane.in_flight -= 1;
        }
        if let Some(attempt) = self.attempts.get_mut(want) {
            let pause = match failure {
                Some(failure) => attempt.backoff.after(failure),
                None => attempt.backoff.step().max(ENGINE_CATCH_UP),
            };
            attempt.again_at = Some(now + pause);
        }
        match failure {
            None => self.trouble.reset(),
            Some(Failure { kind, .. }) if want.urgent_pace() != Pace::Prompt && *kind != FailureKind::Throttled => {}
            Some(Failure { kind: FailureKind::Denied | FailureKind::NotFound, .. }) => {}
            Some(failure) if now >= self.paused_until => self.paused_until = now + self.trouble.after(failure),
            Some(_) => {}
        }
    }
}

pub async fn serve(feed: Feed, region: Region, mut demand: watch::Receiver<Demand>) {
    let mut scheduler = Scheduler::new();
    let mut running = JoinSet::new();
    let mut wanted: Arc<[(Pace, Want)]> = Arc::default();
    let mut refill_at = Instant::now();
    demand.mark_changed();
    loop {
        while let Some((pace, want)) = scheduler.next(Instant::now()) {
            running.spawn(fetch(feed.clone(), region.clone(), pace, want));
        }
        tokio::select! {
            Some(Ok((pace, want, failure))) = running.join_next() => {
                scheduler.finish(pace, &want, failure.as_ref(), Instant::now());
                continue;
            }
            changed = demand.changed() => {
                if changed.is_err() {
                    return;
                }
                wanted = demand.borrow().get(&feed.site).cloned().unwrap_or_default();
            }
            () = sleep_until(refill_at), if !wanted.is_empty() => {}
        }
        scheduler.refill(&wanted, Instant::now());
        refill_at = Instant::now() + REVISIT;
    }
}

async fn fetch(feed: Feed, region: Region, pace: Pace, want: Want) -> (Pace, Want, Option<Failure>) {
    // A verdict rests on a prompt read, so that one goes to the leader.
    let region = if pace == Pace::Prompt { region.consistent() } else { region };
    // A read that hangs at a client must not hold a place that the servers' own data needs.
    let goes_to_client = want.urgent_pace() != Pace::Prompt;
    let outcome = if goes_to_client {
        feed.admitted_to_cluster(region.fetch(&want)).await
    } else {
        feed.admitted(region.fetch(&want)).await
    };
    let outcome = outcome.map(Box::new);
    let failure = outcome.as_ref().err().cloned();
    if let Some(failure) = &failure {
        tracing::debug!("{} {want:?}: {failure}", feed.site);
    }
    feed.send(Update::Answered(want.clone(), outcome)).await;
    (pace, want, failure)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many requests a minute of `wanted` costs when each is answered at once, with `failure`.
    fn requests(wanted: &[(Pace, Want)], failure: Option<&Failure>) -> usize {
        let (mut scheduler, start, mut count) = (Scheduler::new(), Instant::now(), 0);
        for now in (1..=300).map(|tick| start + REVISIT * tick) {
            scheduler.refill(wanted, now);
            while let Some((pace, want)) = scheduler.next(now) {
                scheduler.finish(pace, &want, failure, now);
                count += 1;
            }
        }
        count
    }

    fn nodes(pace: Pace, count: usize) -> Vec<(Pace, Want)> {
        (0..count).map(|number| (pace, Want::Node(number.to_string().into()))).collect()
    }

    #[test]
    fn a_sync_is_served_in_full_but_its_repeats_keep_to_the_rate() {
        let denied = Failure::new(FailureKind::Denied, "");
        let count = requests(&nodes(Pace::Sync, 1000), Some(&denied));
        assert!((1000..=1000 + 41 + 60 * 8).contains(&count), "{count}");
    }

    #[test]
    fn background_wants_trickle() {
        let count = requests(&nodes(Pace::Background, 1000), None);
        assert!((65..=71).contains(&count), "{count}");
    }

    #[test]
    fn a_struggling_region_is_left_alone() {
        let count = requests(&nodes(Pace::Sync, 1000), Some(&Failure::new(FailureKind::Throttled, "")));
        assert!((5..=15).contains(&count), "{count}");
    }

    #[test]
    fn one_failure_is_one_step_of_the_backoff() {
        let (mut scheduler, wanted, now) = (Scheduler::new(), nodes(Pace::Prompt, 1), Instant::now());
        scheduler.refill(&wanted, now);
        let (pace, want) = scheduler.next(now).unwrap();
        scheduler.finish(pace, &want, Some(&Failure::new(FailureKind::NotFound, "")), now);
        assert!(scheduler.attempts[&want].again_at.unwrap() - now < Duration::from_millis(700));
    }
}
