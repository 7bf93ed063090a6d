//! The commands that move through time.

use std::sync::Arc;
use std::time::Duration;

use super::App;
use super::playback::Playback;
use crate::model::{Time, seconds};
use crate::recording::{RecorderStatus, Recording};
use crate::ui::Banner;
use crate::ui::commands::Command;
use crate::ui::handles::Handles;

/// A chunk ends up to this long after what it holds.
const CHUNK: Duration = seconds(2);

impl App {
    pub fn replaying(handles: Handles, recording: Recording) -> Self {
        let mut app = Self::new(Banner::default(), handles, Arc::default());
        app.past = Playback::new(recording, &app.handles.redraw, true);
        app.travel(Command::Now);
        app
    }

    pub fn is_playing(&self) -> bool {
        self.past.as_ref().is_some_and(Playback::is_playing)
    }

    pub fn travel(&mut self, command: Command) {
        let (at, moment) = (self.past.as_ref().map_or(self.view.observation.now, Playback::at), self.top().time());
        match (command, &mut self.past) {
            (Command::Earlier(span), _) => drop(self.seek(at - span)),
            (Command::Later(span), Some(_)) => drop(self.seek(at + span)),
            (Command::Then, _) => match moment {
                Some(moment)
                    if !self.seek(moment + CHUNK)
                        && self.past.as_ref().is_some_and(|past| past.at() > moment + CHUNK) =>
                {
                    self.notify("that was before the recording began; this is its first moment");
                }
                Some(_) => self.stack.clear(),
                None => self.notify("select an entry of :timeline or :events first"),
            },
            (Command::Now, Some(past)) if past.is_replay => {
                self.view.is_past = true;
                past.seek(Time::from_millis(i64::MAX));
            }
            (Command::Now, Some(_)) => {
                (self.last_rewind, self.view.is_past) = (self.past.take().map(Playback::parked), false);
                self.unfreeze();
            }
            (Command::Freeze, Some(past)) => past.toggle_play(),
            (Command::Faster | Command::Slower, Some(past)) => past.change_speed(command == Command::Faster),
            _ => {}
        }
    }

    /// `17:01:51` on the day that is shown, or a whole timestamp.
    pub fn go_to_time(&mut self, typed: &str) {
        let on_that_day =
            || Time::parse(&format!("{}T{}Z", self.view.observation.now.format("%F"), typed.trim_end_matches('Z')));
        match Time::parse(typed).or_else(on_that_day) {
            Some(time) if self.seek(time) || self.past.is_none() => {}
            Some(_) => self.notify("that is outside the recording; this is the nearest moment"),
            None => self.notify("give a time in UTC, such as :at 17:01:51"),
        }
    }

    /// Returns whether that moment was recorded.
    fn seek(&mut self, time: Time) -> bool {
        if self.past.is_none() {
            self.past = self.handles.recorder_status.as_ref().map(RecorderStatus::recording).and_then(|recording| {
                self.last_rewind
                    .take()
                    .filter(|last| last.recording.is_same_as(&recording))
                    .or_else(|| Playback::new(recording, &self.handles.redraw, false))
            });
        }
        let Some(past) = &mut self.past else {
            self.notify("nothing has been recorded");
            return false;
        };
        self.withheld.get_or_insert_with(|| Arc::clone(&self.view.observation));
        self.view.is_past = true;
        self.stack.retain(|screen| !screen.reads_the_cluster());
        past.seek(time)
    }
}
