//! A place in a recording, for the rewind and for `replay`.

use std::time::Instant;

use tokio::sync::Notify;

use crate::history::recording::Player;
use crate::ui::prelude::*;

/// A recording has a step every second.
const GAP: Duration = seconds(3);
const SPEEDS: [u32; 6] = [1, 2, 5, 15, 60, 300];

pub struct Playback {
    player: Player,
    pub recording: Recording,
    span: (Time, Time),
    at: Time,
    /// When `at` was last moved on, while it plays.
    playing: Option<Instant>,
    speed: usize,
    /// The player has got as near to `at` as the recording allows.
    has_arrived: bool,
    /// There is no present to return to.
    pub is_replay: bool,
}

impl Playback {
    /// Paused at the last moment. `None` if the recording is empty.
    pub fn new(recording: Recording, redraw: &Arc<Notify>, is_replay: bool) -> Option<Self> {
        let (span, redraw) = (recording.span()?, Arc::clone(redraw));
        Some(Self {
            player: Player::start(recording.clone(), move || redraw.notify_one()),
            recording,
            span,
            at: span.1,
            playing: None,
            speed: 0,
            has_arrived: false,
            is_replay,
        })
    }

    pub fn is_playing(&self) -> bool {
        self.playing.is_some()
    }

    pub fn at(&self) -> Time {
        self.at
    }

    /// Returns whether that moment is in the recording.
    pub fn seek(&mut self, time: Time) -> bool {
        self.at = time.clamp(self.span.0, self.span.1.max(self.span.0));
        self.player.seek(self.at);
        self.has_arrived = false;
        self.at == time
    }

    /// A live recording grows.
    pub fn extend_to(&mut self, end: Time) {
        self.span.1 = end.max(self.span.1);
    }

    /// For the next rewind, which then need not play everything again.
    pub fn parked(self) -> Self {
        Self { playing: None, ..self }
    }
    pub fn toggle_play(&mut self) {
        self.playing = self.playing.xor(Some(Instant::now()));
        if self.is_playing() && self.at >= self.span.1 {
            self.seek(self.span.0);
        }
    }

    pub fn change_speed(&mut self, faster: bool) {
        self.speed = if faster { (self.speed + 1).min(SPEEDS.len() - 1) } else { self.speed.saturating_sub(1) };
    }

    /// Moves on if it plays, and returns an observation if there is a new one.
    pub fn advance(&mut self) -> Option<Arc<Observation>> {
        if let Some(since) = self.playing.filter(|since| since.elapsed() >= Duration::from_millis(100)) {
            self.playing = self.seek(self.at + since.elapsed() * SPEEDS[self.speed]).then(Instant::now);
        }
        let (observation, has_arrived) = self.player.take()?;
        self.has_arrived = has_arrived;
        Some(observation)
    }

    /// For the header. `shown` is the time of the observation on screen.
    pub fn describe(&self, shown: Time) -> String {
        let place = match self.span.1.since(self.at).as_secs() {
            0 => "at the end".into(),
            before => format!("-{}", brief(seconds(before))),
        };
        let state = match () {
            () if self.has_arrived && self.at.since(shown) > GAP => format!(" not recorded at {}", self.at.clock()),
            () if self.is_playing() => format!(" playing {}x", SPEEDS[self.speed]),
            () if self.at.since(shown).max(shown.since(self.at)) > seconds(3) => {
                format!(" seeking {}", self.at.clock())
            }
            () => String::new(),
        };
        format!("{} {place}{state}", if self.is_replay { "REPLAY" } else { "PAST" })
    }
}
