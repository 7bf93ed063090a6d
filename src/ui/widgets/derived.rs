//! Keeps something that is derived from an observation up to date. For a large cluster that is done on another thread.

use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::diagnosis::observation::Observation;
use crate::ui::view::{View, ViewFilter};

/// On another thread, new data alone brings a rebuild only after this many times the cost of the last one.
const PAUSE_FACTOR: u32 = 20;
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Time for the frame that asks for some work to reach the terminal, before that work competes for a core.
const START_DELAY: Duration = Duration::from_millis(10);

/// `K` is all that the result depends on besides the view, such as the selection.
pub struct Derived<K, T> {
    /// The result comes with the time that it took.
    pending: Option<Receiver<(T, Duration)>>,
    started: Option<Build<K>>,
    last_cost: Duration,
}

struct Build<K> {
    key: K,
    filter: ViewFilter,
    observation: Weak<Observation>,
    at: Instant,
}

impl<K, T> Default for Derived<K, T> {
    fn default() -> Self {
        Self { pending: None, started: None, last_cost: Duration::ZERO }
    }
}

impl<K: Clone + PartialEq + Send + 'static, T: Send + 'static> Derived<K, T> {
    /// Returns each new result once.
    pub fn update(&mut self, view: &View, key: K, build: impl FnOnce(&View, &K) -> T + Send + 'static) -> Option<T> {
        self.update_with_size(view, view.is_large(), key, build)
    }

    /// For something whose cost does not go by the size of the cluster.
    pub fn update_with_size(
        &mut self,
        view: &View,
        is_large: bool,
        key: K,
        build: impl FnOnce(&View, &K) -> T + Send + 'static,
    ) -> Option<T> {
        let finished = match self.pending.as_ref().map(Receiver::try_recv) {
            Some(Err(TryRecvError::Empty)) => return None,
            received => self.finish(received.and_then(Result::ok)),
        };
        let observation = Arc::downgrade(&view.observation);
        let pause = (self.last_cost * PAUSE_FACTOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        // A paused replay draws no further frame, so there a rebuild cannot be put off.
        let is_current = self.started.as_ref().is_some_and(|last| {
            (&last.key, &last.filter) == (&key, &view.filter())
                && (last.observation.ptr_eq(&observation) || (is_large && !view.is_past && last.at.elapsed() < pause))
        });
        if is_current {
            return finished;
        }
        self.started = Some(Build { key: key.clone(), filter: view.filter(), observation, at: Instant::now() });
        if !is_large {
            return Some(build(view, &key));
        }
        let ((sender, receiver), view) = (channel(), view.clone());
        self.pending = Some(receiver);
        in_background(move || {
            let began = Instant::now();
            let _ = sender.send((build(&view, &key), began.elapsed()));
            view.redraw.notify_one();
        });
        finished
    }

    /// Blocks until the build that is under way has ended. `None` if there is none.
    pub fn wait(&mut self) -> Option<T> {
        let received = self.pending.as_ref()?.recv().ok();
        self.finish(received)
    }

    fn finish(&mut self, received: Option<(T, Duration)>) -> Option<T> {
        self.pending = None;
        let (result, cost) = received?;
        self.last_cost = cost;
        Some(result)
    }
}

/// On a thread that gives way to the one that answers keys.
pub fn in_background(work: impl FnOnce() + Send + 'static) {
    std::thread::spawn(|| {
        // Only Linux keeps a priority for each thread. Elsewhere this would lower that of the whole process.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(5);
        std::thread::sleep(START_DELAY);
        work();
    });
}
