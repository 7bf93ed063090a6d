//! Keeps something that is derived from an observation up to date. For a large cluster that is done on another thread.

use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::engine::Observation;
use crate::ui::view::{View, ViewFilter};

const LARGE_REBUILD_EVERY: Duration = Duration::from_secs(1);

/// `K` is all that the result depends on besides the view, such as the selection.
pub struct Derived<K, T> {
    pending: Option<Receiver<T>>,
    started: Option<(K, ViewFilter, Weak<Observation>, Instant)>,
}

impl<K, T> Default for Derived<K, T> {
    fn default() -> Self {
        Self { pending: None, started: None }
    }
}

impl<K: Clone + PartialEq + Send + 'static, T: Send + 'static> Derived<K, T> {
    /// Returns each new result once.
    pub fn update(&mut self, view: &View, key: K, build: impl FnOnce(&View, &K) -> T + Send + 'static) -> Option<T> {
        let finished = match self.pending.as_ref().map(Receiver::try_recv) {
            Some(Err(TryRecvError::Empty)) => return None,
            received => received.and_then(Result::ok),
        };
        self.pending = None;
        let (observation, is_large) = (Arc::downgrade(&view.observation), view.is_large());
        // A paused replay draws no further frame, so there a rebuild cannot be put off.
        let is_current = self.started.as_ref().is_some_and(|(own, filter, from, at)| {
            (own, filter) == (&key, &view.filter())
                && (from.ptr_eq(&observation) || (is_large && !view.is_past && at.elapsed() < LARGE_REBUILD_EVERY))
        });
        if is_current {
            return finished;
        }
        self.started = Some((key.clone(), view.filter(), observation, Instant::now()));
        if !is_large {
            return Some(build(view, &key));
        }
        let ((sender, receiver), view) = (channel(), view.clone());
        self.pending = Some(receiver);
        std::thread::spawn(move || {
            let _ = sender.send(build(&view, &key));
            view.redraw.notify_one();
        });
        finished
    }
}
