//! The commands that move through time.

use super::App;
use super::playback::Playback;
use super::time_mode::TimeMode;
use crate::ui::Banner;
use crate::ui::prelude::*;
use crate::ui::views::moment::CHUNK;

impl App {
    pub fn replaying(handles: Handles, recording: Recording) -> Self {
        let _ = handles.earlier.set(recording.clone());
        let mut app = Self::new(Banner::default(), handles, Arc::default());
        if let Some(playback) = Playback::new(recording, &app.handles.redraw, true) {
            app.time = TimeMode::Past { latest: Arc::default(), playback };
        }
        app.travel(Command::Now);
        app
    }

    pub fn is_playing(&self) -> bool {
        matches!(&self.time, TimeMode::Past { playback, .. } if playback.is_playing())
    }

    pub fn travel(&mut self, command: Command) {
        let (at, moment) = (self.time.playback().map_or(self.shown.now, |playback| playback.at()), self.top().time());
        match (command, self.time.playback()) {
            (Command::Earlier(span), _) => drop(self.seek(at - span)),
            (Command::Later(span), Some(_)) => drop(self.seek(at + span)),
            (Command::Then, _) => match moment {
                Some(moment)
                    if !self.seek(moment + CHUNK)
                        && self.time.playback().is_some_and(|past| past.at() > moment + CHUNK) =>
                {
                    self.notify("that was before the recording began; this is its first moment");
                }
                Some(_) => self.navigation.go_home(),
                None => self.notify("select an entry of :timeline or :events first"),
            },
            (Command::Now, Some(past)) if past.is_replay => {
                past.seek(Time::from_millis(i64::MAX));
            }
            (Command::Now, Some(_)) => self.go_live(),
            (Command::Freeze, Some(past)) => past.toggle_play(),
            (Command::Faster | Command::Slower, Some(past)) => past.change_speed(command == Command::Faster),
            _ => {}
        }
    }

    /// `17:01:51` on the day that is shown, or a whole timestamp.
    pub fn go_to_time(&mut self, typed: &str) {
        let on_that_day = || Time::parse(&format!("{}T{}Z", self.shown.now.format("%F"), typed.trim_end_matches('Z')));
        match Time::parse(typed).or_else(on_that_day) {
            Some(time) if self.seek(time) || !self.time.is_past() => {}
            Some(_) => self.notify("that is outside the recording; this is the nearest moment"),
            None => self.notify("give a time in UTC, such as :at 17:01:51"),
        }
    }

    pub fn go_live(&mut self) {
        if let Some(latest) = self.time.go_live() {
            self.shown = latest;
        }
    }

    /// Returns whether that moment was recorded.
    fn seek(&mut self, time: Time) -> bool {
        if let Some(recording) = self.handles.recording() {
            self.time.rewind(&self.shown, recording, &self.handles.redraw);
        }
        let Some(past) = self.time.playback() else {
            self.notify("nothing has been recorded");
            return false;
        };
        self.navigation.close_live_screens();
        past.seek(time)
    }
}
