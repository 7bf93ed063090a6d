//! The console's clock. It never jumps, and it is set once, by the first cluster that answers.

use std::cell::Cell;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::time::{ClockId, clock_gettime};
use tokio::time::Instant;

use crate::cluster::{Skew, Time};

/// Goes on while the machine sleeps, which `Instant` does not.
#[cfg(target_os = "linux")]
const MONOTONIC: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const MONOTONIC: ClockId = ClockId::Monotonic;

static START: LazyLock<Time> = LazyLock::new(|| wall_clock() - uptime());
static CORRECTION: OnceLock<Skew> = OnceLock::new();

thread_local! {
    /// On a thread that plays a capture: when that began, and the same moment on the runtime's paused clock.
    static PLAYED: Cell<Option<(Time, Instant)>> = const { Cell::new(None) };
}

/// From now on, this thread's time is that of a capture.
pub fn play(began: Time, instant: Instant) {
    PLAYED.set(Some((began, instant)));
}

fn uptime() -> Duration {
    clock_gettime(MONOTONIC).try_into().unwrap_or_default()
}

/// This machine's own time, for what is shared with commands that ask no cluster.
pub fn wall_clock() -> Time {
    Time::default() + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

pub fn now() -> Time {
    match PLAYED.get() {
        Some((began, instant)) => began + instant.elapsed(),
        None => *START + uptime() + CORRECTION.get().copied().unwrap_or_default(),
    }
}

pub fn is_set() -> bool {
    CORRECTION.get().is_some() || PLAYED.get().is_some()
}

/// Only the first call counts. With no cluster time, this machine's clock is kept.
pub fn set(cluster_time: Option<Time>) {
    CORRECTION.get_or_init(|| cluster_time.map(|time| Skew::default().updated(time, now())).unwrap_or_default());
}
