//! How the screens reach beyond the observation.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use tokio::sync::{Notify, mpsc, watch};

use crate::actions::{ActionRunner, Report};
use crate::client::input::{Event, Input};
use crate::config::store::MuteFile;
use crate::history::recording::{RecorderStatus, Recording};

/// How the screens reach beyond the observation.
#[derive(Clone)]
pub struct Handles {
    pub runner: ActionRunner,
    pub engine: mpsc::Sender<Input>,
    pub state_directory: Option<PathBuf>,
    pub mutes: Option<MuteFile>,
    /// Whether a preview may show the end of a log by itself.
    pub may_quote: bool,
    /// `None` if nothing is recorded.
    pub recorder_status: Option<RecorderStatus>,
    /// What was recorded before this console started, once it has been found. In a replay, that which is played.
    pub earlier: Arc<OnceLock<Recording>>,
    /// What undoes a change of a value is in no audit record, but only here.
    pub latest_report: watch::Sender<Option<Report>>,
    /// Rung by background work that has something to show.
    pub redraw: Arc<Notify>,
}

impl Handles {
    pub fn new(runner: ActionRunner, engine: mpsc::Sender<Input>) -> Self {
        Self {
            runner,
            engine,
            state_directory: None,
            mutes: None,
            may_quote: false,
            recorder_status: None,
            earlier: Arc::default(),
            latest_report: watch::Sender::default(),
            redraw: Arc::default(),
        }
    }

    /// What earlier consoles have recorded, and then this one.
    pub fn recording(&self) -> Option<Recording> {
        let own = self.recorder_status.as_ref().map(RecorderStatus::recording);
        self.earlier.get().cloned().into_iter().chain(own).reduce(Recording::then)
    }

    pub async fn notify_engine(&self, event: Event) {
        // A closed channel means that the program is ending.
        let _ = self.engine.send(Input { at: (self.runner.clock)(), event }).await;
    }
}
