//! When the engine takes its next step.

use crate::cli::runtime::prelude::*;

const SHORTEST_STEP: Duration = Duration::from_millis(100);
/// The pause after a step is this many times as long as the step took, so that a storm is judged in fewer, larger steps.
const PAUSE_FACTOR: u32 = 25;
const LONGEST_PAUSE: Duration = Duration::from_millis(400);
/// Until the first read is complete, a step waits for a pause in the inputs: judging a region after each reply is
/// wasted. Without a pause, steps still come often enough that little is left to judge after the last reply.
pub const LULL: Duration = Duration::from_millis(8);
/// After a step that took little.
const SHORTEST_LULL: Duration = Duration::from_millis(2);
const FIRST_READ_FACTOR: u32 = 6;
const LONGEST_STEP: Duration = seconds(1);

pub struct StepTimer {
    pub next: Instant,
    stepped: Instant,
    took: Duration,
    pause: Duration,
    synced: bool,
}

impl StepTimer {
    pub fn new() -> Self {
        let stepped = Instant::now();
        Self { next: stepped + LONGEST_STEP, stepped, took: Duration::ZERO, pause: SHORTEST_STEP, synced: false }
    }

    pub fn note_step(&mut self, took: Duration, synced: bool) {
        *self = Self { took, synced, pause: (took * PAUSE_FACTOR).clamp(SHORTEST_STEP, LONGEST_PAUSE), ..Self::new() };
    }

    /// For an input that may be a fault.
    pub fn hurry(&mut self) {
        self.pause = SHORTEST_STEP;
    }

    pub fn note_input(&mut self, is_routine: bool) {
        if !self.synced {
            self.next = (Instant::now() + (self.took / 2).clamp(SHORTEST_LULL, LULL))
                .min(self.stepped + (self.took * FIRST_READ_FACTOR).clamp(SHORTEST_STEP, LONGEST_STEP));
        } else if !is_routine {
            self.next = self.stepped + self.pause;
        }
    }

    /// Inputs that are already queued go first, for a time.
    pub fn is_due(&self, is_queue_empty: bool) -> bool {
        Instant::now() >= self.next && (is_queue_empty || self.stepped.elapsed() > LONGEST_STEP)
    }
}
