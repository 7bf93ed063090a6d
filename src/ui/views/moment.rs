//! The cluster as it was when the selected entry happened, for that entry's preview.

use crate::history::recording::Player;
use crate::ui::prelude::*;

/// A chunk of a recording ends up to this long after what it holds.
pub const CHUNK: Duration = seconds(2);

pub struct Moment {
    handles: Handles,
    playing: Option<(Recording, Player)>,
    sought: Option<Time>,
    reached: Option<Arc<Observation>>,
}

impl Moment {
    pub fn new(handles: &Handles) -> Self {
        Self { handles: handles.clone(), playing: None, sought: None, reached: None }
    }

    pub fn stop(&mut self) {
        (self.playing, self.sought, self.reached) = (None, None, None);
    }

    /// `None` until it has been found, and if it was not recorded.
    pub fn follow(&mut self, time: Time, view: &View) -> Option<View> {
        // In a large cluster a seek loads a whole region, which a cursor that passes by must not spend.
        if view.observation.now.since(time) < CHUNK * 2 || (View { scope: None, ..view.clone() }).is_large() {
            return None;
        }
        if self.sought.replace(time) != Some(time) {
            self.seek(time + CHUNK);
        }
        if let Some((observation, true)) = self.playing.as_ref()?.1.take() {
            self.reached = Some(observation);
        }
        // In a recording from before format 3, `synced` may still wait for logs just after a keyframe.
        let observation = self
            .reached
            .clone()
            .filter(|past| past.first_read.is_some() && (time..=time + CHUNK).contains(&past.now))?;
        Some(View { observation, is_past: true, ..view.clone() })
    }

    fn seek(&mut self, time: Time) {
        let Some(recording) = self.handles.recording() else { return };
        self.playing.take_if(|(own, _)| !own.is_same_as(&recording));
        let redraw = Arc::clone(&self.handles.redraw);
        let start = || (recording.clone(), Player::start(recording, move || redraw.notify_one()));
        self.playing.get_or_insert_with(start).1.seek(time);
    }
}
