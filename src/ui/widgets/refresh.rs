//! Decides when to rebuild what a screen derives from an observation. Costly screens rebuild less often.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::engine::Observation;
use crate::ui::view::{View, ViewFilter};

/// A rebuild that is quicker than this happens for every observation.
const CHEAP: Duration = Duration::from_millis(5);
/// A slower one is followed by a rest of this many times its cost.
const REST_FACTOR: u32 = 40;
const LONGEST_REST: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Refresh {
    built: Option<Built>,
}

struct Built {
    observation: Weak<Observation>,
    filter: ViewFilter,
    rested_at: Instant,
}

impl Refresh {
    pub fn when_due<T>(&mut self, view: &View, build: impl FnOnce() -> T) -> Option<T> {
        let (observation, started) = (Arc::downgrade(&view.observation), Instant::now());
        // A paused replay draws no further frame, so there a rebuild cannot be put off.
        let is_good = |built: &Built| {
            built.filter == view.filter()
                && (built.observation.ptr_eq(&observation) || (!view.is_past && started < built.rested_at))
        };
        if self.built.as_ref().is_some_and(is_good) {
            return None;
        }
        let result = build();
        let cost = started.elapsed();
        let rest = if cost < CHEAP { Duration::ZERO } else { (cost * REST_FACTOR).min(LONGEST_REST) };
        self.built = Some(Built { observation, filter: view.filter(), rested_at: started + rest });
        Some(result)
    }
}
