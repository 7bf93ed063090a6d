//! The line in which a plan is confirmed. Only deliberate typing fills it and sends it.

use std::time::{Duration, Instant};

use crossterm::event::{Event as TerminalEvent, KeyCode, KeyEventKind};

use crate::ui::widgets::prompt::{Prompt, Typed};

/// A terminal that does not mark pastes sends their last character and their newline quicker than this.
const HUMAN_PAUSE: Duration = Duration::from_millis(40);

#[derive(Debug, PartialEq, Eq)]
pub enum Confirmation {
    Pending,
    Cancelled,
    Given(String),
}

#[derive(Default)]
pub struct ConfirmationPrompt {
    pub prompt: Prompt,
    pub reason: Prompt,
    pub is_at_reason: bool,
    pub notice: &'static str,
    last_key: Option<Instant>,
}

impl ConfirmationPrompt {
    pub fn handle(&mut self, event: &TerminalEvent, now: Instant) -> Confirmation {
        let is_tab = event.as_key_event().is_some_and(|key| matches!(key.code, KeyCode::Tab | KeyCode::BackTab));
        if is_tab || self.is_at_reason {
            self.is_at_reason ^= is_tab || self.reason.handle(event) != Typed::Editing;
            self.last_key = Some(now);
            return Confirmation::Pending;
        }
        let TerminalEvent::Key(key) = event else {
            self.notice = "A paste cannot confirm: type it.";
            return Confirmation::Pending;
        };
        let hasty = self.last_key.replace(now).is_some_and(|last| now.duration_since(last) < HUMAN_PAUSE);
        if key.kind == KeyEventKind::Repeat {
            return Confirmation::Pending;
        }
        if key.code == KeyCode::Enter && hasty && !self.prompt.text().is_empty() {
            self.notice = "That came as fast as a paste. If you mean it, press enter again.";
            return Confirmation::Pending;
        }
        self.notice = "";
        match self.prompt.handle(event) {
            Typed::Editing => Confirmation::Pending,
            Typed::Entered if !self.prompt.text().is_empty() => Confirmation::Given(self.prompt.text().to_owned()),
            Typed::Entered | Typed::Cancelled => Confirmation::Cancelled,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typing(keys: &str, millis_apart: u64) -> Vec<Confirmation> {
        let (mut consent, start) = (ConfirmationPrompt::default(), Instant::now());
        let event = |key| TerminalEvent::Key(if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) }.into());
        let answers = (0..)
            .zip(keys.chars())
            .map(|(n, key)| consent.handle(&event(key), start + Duration::from_millis(n * millis_apart)));
        answers.filter(|answer| *answer != Confirmation::Pending).collect()
    }

    #[test]
    fn only_typing_confirms() {
        assert_eq!(typing("redis\n", 100), [Confirmation::Given("redis".into())]);
        assert_eq!(typing("redis\n\n\n", 0), []);
        assert_eq!(typing("\n", 30), [Confirmation::Cancelled]);
        let mut consent = ConfirmationPrompt::default();
        assert_eq!(consent.handle(&TerminalEvent::Paste("redis\n".into()), Instant::now()), Confirmation::Pending);
        assert_eq!(consent.prompt.text(), "");
    }
}
