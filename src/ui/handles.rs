//! How the screens reach beyond the snapshot.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{Notify, mpsc};

use crate::actions::Operator;
use crate::model::{Input, News};
use crate::recording::Reel;
use crate::store::MuteFile;

/// How the screens reach beyond the snapshot.
#[derive(Clone)]
pub struct Links {
    pub operator: Operator,
    pub engine: mpsc::Sender<Input>,
    pub state_folder: Option<PathBuf>,
    pub mutes: Option<MuteFile>,
    /// `None` if nothing is recorded.
    pub reel: Option<Reel>,
    /// Rung by background work that has something to show.
    pub redraw: Arc<Notify>,
}

impl Links {
    pub fn new(operator: Operator, engine: mpsc::Sender<Input>) -> Self {
        Self { operator, engine, state_folder: None, mutes: None, reel: None, redraw: Arc::default() }
    }

    pub async fn tell(&self, news: News) {
        // A closed channel means that the program is ending.
        let _ = self.engine.send(Input { at: (self.operator.clock)(), news }).await;
    }
}
