//! Growing waits with jitter, so that many consoles do not return to a recovering server in step.

use std::time::Duration;

use crate::cluster::{Failure, FailureKind, seconds};

const FIRST: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn up_to(longest: Duration) -> Self {
        Self { next: FIRST, longest }
    }

    pub fn reset(&mut self) {
        self.next = FIRST;
    }

    pub fn step(&mut self) -> Duration {
        let wait = self.next.mul_f64(0.75 + fastrand::f64() / 2.0);
        self.next = (self.next * 2).min(self.longest);
        wait
    }

    /// A refusal will not pass by itself, and a server that asks for less gets less at once.
    pub fn after(&mut self, failure: &Failure) -> Duration {
        if failure.is_lasting() || matches!(failure.kind, FailureKind::Throttled | FailureKind::Garbled) {
            self.next = self.next.max(seconds(4));
        }
        self.step()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_limit_and_differ() {
        let mut backoff = Backoff::up_to(seconds(4));
        let waits: Vec<f64> = (0..6).map(|_| backoff.step().as_secs_f64()).collect();
        for (wait, nominal) in waits.iter().zip([0.5, 1.0, 2.0, 4.0, 4.0, 4.0]) {
            assert!((nominal * 0.75..=nominal * 1.25).contains(wait), "{waits:?}");
        }
        assert!(waits[3..].windows(2).any(|pair| pair[0].total_cmp(&pair[1]).is_ne()));
    }
}
