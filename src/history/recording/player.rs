//! Seeks in a recording, on a thread of its own.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;

use super::reader::{Playhead, Recording};
use crate::history::prelude::*;

/// How long it works before it shows how far it has got, and looks for a newer seek.
const SLICE: Duration = Duration::from_millis(500);

/// An observation, and whether it is the last on the way to the moment that was sought.
type Shown = (Arc<Observation>, bool);

/// It stops when it is dropped.
pub struct Player {
    targets: Sender<Time>,
    shown: Arc<Mutex<Option<Shown>>>,
}

struct Seeker {
    recording: Recording,
    current: Playhead,
}

impl Player {
    /// `changed` is called whenever there is a new observation.
    pub fn start(recording: Recording, changed: impl Fn() + Send + 'static) -> Self {
        let ((targets, requested), shown) = (channel(), Arc::new(Mutex::new(None)));
        let screen = Arc::clone(&shown);
        let seeker = Seeker { recording, current: Playhead::default() };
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
        if self.current.time > Some(target) {
            self.current = Playhead::default();
        }
        self.current.skip_towards(&self.recording, target);
        while self.current.advance(&self.recording, target) {
            if started.elapsed() > SLICE {
                return false;
            }
        }
        true
    }
}
