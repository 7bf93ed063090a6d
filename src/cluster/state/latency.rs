//! How quickly a site's leader answers, not counting this console's own round trip's share.

use std::collections::VecDeque;
use std::time::Duration;

const SAMPLES: usize = 9;

#[derive(Clone, Default)]
pub struct Latency {
    pub recent: VecDeque<Duration>,
    /// The lowest median so far.
    pub baseline: Option<Duration>,
}

impl Latency {
    pub(super) fn record(&mut self, sample: Duration) {
        self.recent.push_back(sample);
        self.recent.drain(..self.recent.len().saturating_sub(SAMPLES));
        self.baseline = self.baseline.into_iter().chain(self.median()).min();
    }

    /// `None` until there are enough samples for one slow answer not to count.
    pub fn median(&self) -> Option<Duration> {
        let mut sorted: Vec<Duration> = self.recent.iter().copied().collect();
        sorted.sort_unstable();
        sorted.get(sorted.len() / 2).copied().filter(|_| sorted.len() > SAMPLES / 2)
    }
}
