//! Which moment the screens show.

use tokio::sync::Notify;

use super::playback::Playback;
use crate::ui::prelude::*;

/// `latest` is what the screens would show if they were live. `parked` is the last rewind, kept so that the next one
/// need not play the whole recording again.
pub enum TimeMode {
    Live { parked: Option<Playback> },
    Frozen { latest: Arc<Observation>, parked: Option<Playback> },
    Past { latest: Arc<Observation>, playback: Playback },
}

impl Default for TimeMode {
    fn default() -> Self {
        Self::Live { parked: None }
    }
}

impl TimeMode {
    pub fn playback(&mut self) -> Option<&mut Playback> {
        if let Self::Past { playback, .. } = self { Some(playback) } else { None }
    }

    pub fn is_past(&self) -> bool {
        matches!(self, Self::Past { .. })
    }

    /// Takes the engine's newest observation, and gives it back if it is to be shown.
    pub fn receive(&mut self, observation: Arc<Observation>) -> Option<Arc<Observation>> {
        let (latest, playback) = match self {
            Self::Live { parked } => (None, parked.as_mut()),
            Self::Frozen { latest, parked } => (Some(latest), parked.as_mut()),
            Self::Past { latest, playback } => (Some(latest), Some(playback)),
        };
        if let Some(playback) = playback {
            playback.extend_to(observation.now);
        }
        let Some(latest) = latest else { return Some(observation) };
        *latest = observation;
        None
    }

    pub fn freeze(&mut self, shown: &Arc<Observation>) {
        if let Self::Live { parked } = self {
            *self = Self::Frozen { latest: Arc::clone(shown), parked: parked.take() };
        }
    }

    /// Returns the observation to show.
    pub fn go_live(&mut self) -> Option<Arc<Observation>> {
        let (latest, parked) = self.take_parts();
        *self = Self::Live { parked: parked.map(Playback::parked) };
        latest
    }

    /// Enters the past. It stays as it is if the recording is empty.
    pub fn rewind(&mut self, shown: &Arc<Observation>, recording: Recording, redraw: &Arc<Notify>) {
        let (Self::Live { parked } | Self::Frozen { parked, .. }) = self else { return };
        let reused = parked.take().filter(|last| last.recording.is_same_as(&recording));
        if let Some(playback) = reused.or_else(|| Playback::new(recording, redraw, false)) {
            *self = Self::Past { latest: self.take_parts().0.unwrap_or_else(|| Arc::clone(shown)), playback };
        }
    }

    fn take_parts(&mut self) -> (Option<Arc<Observation>>, Option<Playback>) {
        match std::mem::take(self) {
            Self::Live { parked } => (None, parked),
            Self::Frozen { latest, parked } => (Some(latest), parked),
            Self::Past { latest, playback } => (Some(latest), Some(playback)),
        }
    }

    /// For the header, unless the screens are live.
    pub fn describe(&self, shown: Time) -> Option<String> {
        match self {
            Self::Live { .. } => None,
            Self::Frozen { .. } => Some("FROZEN".into()),
            Self::Past { playback, .. } => Some(playback.describe(shown)),
        }
    }
}
