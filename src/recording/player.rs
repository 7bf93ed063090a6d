//! Seeks in a recording, on a thread of its own. Copies of the engine along the way keep each seek short.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::reader::{Playhead, Recording};
use crate::engine::Observation;
use crate::model::Time;

/// How long it works before it looks for a newer seek.
const SLICE: Duration = Duration::from_millis(100);
/// Past this many they are spaced more widely: each holds on to all that has changed since.
const MOST_CHECKPOINTS: usize = 240;

/// It stops when it is dropped.
pub struct Player {
    targets: Sender<Time>,
    shown: Arc<Mutex<Option<Arc<Observation>>>>,
}

struct Seeker {
    recording: Recording,
    /// The furthest that has been played.
    furthest: Playhead,
    /// Each with the work that it took to get there.
    checkpoints: Vec<(Duration, Playhead)>,
    /// The least work between two checkpoints.
    spacing: Duration,
    /// All the work that `furthest` has done.
    spent: Duration,
    current: Playhead,
}

impl Player {
    /// `changed` is called whenever there is a new observation.
    pub fn start(recording: Recording, changed: impl Fn() + Send + 'static) -> Self {
        let ((targets, requested), shown) = (channel(), Arc::new(Mutex::new(None)));
        let screen = Arc::clone(&shown);
        let (furthest, checkpoints, spent, current) = Default::default();
        let seeker = Seeker { recording, furthest, checkpoints, spacing: SLICE, spent, current };
        std::thread::spawn(move || {
            seeker.serve(&requested, |observation| {
                *screen.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(observation));
                changed();
            });
        });
        Self { targets, shown }
    }

    pub fn seek(&self, time: Time) {
        let _ = self.targets.send(time);
    }

    /// The newest observation, once. On the way to a far moment there are several.
    pub fn take(&self) -> Option<Arc<Observation>> {
        self.shown.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Seeker {
    fn serve(mut self, targets: &Receiver<Time>, show: impl Fn(Observation)) {
        while let Ok(mut target) = targets.recv() {
            loop {
                target = targets.try_iter().last().unwrap_or(target);
                let arrived = self.approach(target);
                show(self.current.observation());
                match targets.try_recv() {
                    Ok(newer) => target = newer,
                    Err(std::sync::mpsc::TryRecvError::Empty) if !arrived => {}
                    Err(_) => break,
                }
            }
        }
    }

    /// Returns whether it has arrived.
    fn approach(&mut self, target: Time) -> bool {
        let started = Instant::now();
        if self.furthest.time <= Some(target) {
            while started.elapsed() < SLICE && self.furthest.advance(&self.recording, Some(target)) {}
            self.current = self.furthest.clone();
            self.keep_checkpoint(started.elapsed());
        } else {
            let nearest = self
                .checkpoints
                .iter()
                .map(|(_, checkpoint)| checkpoint)
                .rfind(|checkpoint| checkpoint.time <= Some(target));
            if self.current.time > Some(target) || nearest.is_some_and(|checkpoint| checkpoint.time > self.current.time)
            {
                self.current = nearest.cloned().unwrap_or_default();
            }
            while self.current.advance(&self.recording, Some(target)) {}
            return true;
        }
        started.elapsed() < SLICE
    }

    fn keep_checkpoint(&mut self, spent: Duration) {
        self.spent += spent;
        if self.checkpoints.last().is_none_or(|(work, _)| self.spent >= *work + self.spacing) {
            self.checkpoints.push((self.spent, self.furthest.clone()));
        }
        // By work and not by count, so that the one behind a long list stays.
        if self.checkpoints.len() > MOST_CHECKPOINTS {
            self.spacing += self.spacing / 4;
            self.checkpoints.dedup_by(|(later, _), (earlier, _)| *later < *earlier + self.spacing);
        }
    }
}
