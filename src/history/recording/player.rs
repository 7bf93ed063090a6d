//! Seeks in a recording, on a thread of its own. Keyframes, and copies of the engine along the way, keep each seek short.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;

use super::reader::{Playhead, Recording};
use crate::history::prelude::*;

/// How long it works before it looks for a newer seek.
const SLICE: Duration = Duration::from_millis(100);
/// Each holds on to all that has changed since, so only those nearest to the moment on screen are kept.
const MOST_CHECKPOINTS: usize = 12;
/// The work between two checkpoints.
const SPACING: Duration = Duration::from_millis(250);

/// An observation, and whether it is the last on the way to the moment that was sought.
type Shown = (Arc<Observation>, bool);

/// It stops when it is dropped.
pub struct Player {
    targets: Sender<Time>,
    shown: Arc<Mutex<Option<Shown>>>,
}

struct Seeker {
    recording: Recording,
    checkpoints: Vec<Playhead>,
    /// Since `current` was at a checkpoint.
    work: Duration,
    current: Playhead,
}

impl Player {
    /// `changed` is called whenever there is a new observation.
    pub fn start(recording: Recording, changed: impl Fn() + Send + 'static) -> Self {
        let ((targets, requested), shown) = (channel(), Arc::new(Mutex::new(None)));
        let screen = Arc::clone(&shown);
        let (checkpoints, work, current) = Default::default();
        let seeker = Seeker { recording, checkpoints, work, current };
        std::thread::spawn(move || {
            seeker.serve(&requested, |observation, has_arrived| {
                *screen.lock().unwrap_or_else(PoisonError::into_inner) = Some((Arc::new(observation), has_arrived));
                changed();
            });
        });
        Self { targets, shown }
    }

    pub fn seek(&self, time: Time) {
        let _ = self.targets.send(time);
    }

    /// The newest, once.
    pub fn take(&self) -> Option<Shown> {
        self.shown.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Seeker {
    fn serve(mut self, targets: &Receiver<Time>, show: impl Fn(Observation, bool)) {
        while let Ok(mut target) = targets.recv() {
            loop {
                target = targets.try_iter().last().unwrap_or(target);
                let arrived = self.approach(target);
                show(self.current.observation(), arrived);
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
        let usable = self.checkpoints.iter().chain([&self.current]).filter(|head| head.time <= Some(target));
        self.current = usable.max_by_key(|head| head.time).cloned().unwrap_or_default();
        self.current.skip_towards(&self.recording, target);
        let mut has_arrived = false;
        while !has_arrived {
            has_arrived = !self.current.advance(&self.recording, Some(target));
            if started.elapsed() > SLICE {
                break;
            }
        }
        self.keep_checkpoint(started.elapsed(), target);
        has_arrived
    }

    fn keep_checkpoint(&mut self, work: Duration, target: Time) {
        self.work += work;
        if self.work >= SPACING {
            self.work = Duration::ZERO;
            self.checkpoints.push(self.current.clone());
            self.checkpoints.sort_by_key(|head| head.time.map(|time| time.millis().abs_diff(target.millis())));
            self.checkpoints.truncate(MOST_CHECKPOINTS);
        }
    }
}
