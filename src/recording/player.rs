//! Seeks on a tape, on a thread of its own. Copies of the engine along the way keep each seek short.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::reader::{Playhead, Tape};
use crate::engine::Snapshot;
use crate::model::Time;

/// How long it works before it looks for a newer wish.
const SLICE: Duration = Duration::from_millis(100);
/// Past this many they are spaced more widely: each holds on to all that has changed since.
const MOST_KEYFRAMES: usize = 240;

/// It stops when it is dropped.
pub struct Player {
    wishes: Sender<Time>,
    shown: Arc<Mutex<Option<Arc<Snapshot>>>>,
}

struct Deck {
    tape: Tape,
    /// The furthest that has been played.
    scout: Playhead,
    /// Each with the work that it took to get there.
    keyframes: Vec<(Duration, Playhead)>,
    /// The least work between two keyframes.
    spacing: Duration,
    /// All the scout's work.
    spent: Duration,
    current: Playhead,
}

impl Player {
    /// `changed` is called whenever there is a new snapshot.
    pub fn start(tape: Tape, changed: impl Fn() + Send + 'static) -> Self {
        let ((wishes, heard), shown) = (channel(), Arc::new(Mutex::new(None)));
        let screen = Arc::clone(&shown);
        let (scout, keyframes, spent, current) = Default::default();
        let deck = Deck { tape, scout, keyframes, spacing: SLICE, spent, current };
        std::thread::spawn(move || {
            deck.serve(&heard, |snapshot| {
                *screen.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(snapshot));
                changed();
            });
        });
        Self { wishes, shown }
    }

    pub fn seek(&self, time: Time) {
        let _ = self.wishes.send(time);
    }

    /// The newest snapshot, once. On the way to a far moment there are several.
    pub fn take(&self) -> Option<Arc<Snapshot>> {
        self.shown.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Deck {
    fn serve(mut self, wishes: &Receiver<Time>, show: impl Fn(Snapshot)) {
        while let Ok(mut target) = wishes.recv() {
            loop {
                target = wishes.try_iter().last().unwrap_or(target);
                let arrived = self.approach(target);
                show(self.current.snapshot());
                match wishes.try_recv() {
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
        if self.scout.time <= Some(target) {
            while started.elapsed() < SLICE && self.scout.advance(&self.tape, Some(target)) {}
            self.current = self.scout.clone();
            self.keep_keyframe(started.elapsed());
        } else {
            let nearest =
                self.keyframes.iter().map(|(_, keyframe)| keyframe).rfind(|keyframe| keyframe.time <= Some(target));
            if self.current.time > Some(target) || nearest.is_some_and(|keyframe| keyframe.time > self.current.time) {
                self.current = nearest.cloned().unwrap_or_default();
            }
            while self.current.advance(&self.tape, Some(target)) {}
            return true;
        }
        started.elapsed() < SLICE
    }

    fn keep_keyframe(&mut self, spent: Duration) {
        self.spent += spent;
        if self.keyframes.last().is_none_or(|(work, _)| self.spent >= *work + self.spacing) {
            self.keyframes.push((self.spent, self.scout.clone()));
        }
        // By work and not by count, so that the one behind a long list stays.
        if self.keyframes.len() > MOST_KEYFRAMES {
            self.spacing += self.spacing / 4;
            self.keyframes.dedup_by(|(later, _), (earlier, _)| *later < *earlier + self.spacing);
        }
    }
}
