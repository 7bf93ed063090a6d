//! One line of typing.

use crossterm::event::{Event as TerminalEvent, KeyCode};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use crate::ui::widgets::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Typed {
    Editing,
    Entered,
    Cancelled,
}

#[derive(Default)]
pub struct Prompt(Input);

impl Prompt {
    pub fn text(&self) -> &str {
        self.0.value()
    }

    pub fn handle(&mut self, event: &TerminalEvent) -> Typed {
        match event {
            TerminalEvent::Key(key) if key.code == KeyCode::Enter => return Typed::Entered,
            TerminalEvent::Key(key) if key.code == KeyCode::Esc => return Typed::Cancelled,
            TerminalEvent::Paste(pasted) => {
                for character in Text::new(pasted.trim()).chars().take(500) {
                    self.0.handle(InputRequest::InsertChar(character));
                }
            }
            other => drop(self.0.handle_event(other)),
        }
        Typed::Editing
    }

    pub fn draw(&self, frame: &mut Frame, area: Rect, sign: &str, hint: &str) {
        let spans = [
            Span::styled(format!(" {sign}"), Tone::Accent),
            Span::raw(self.text()),
            Span::styled(format!("   {hint}"), Tone::Faint),
        ];
        frame.render_widget(Line::from_iter(spans), area);
        let offset = u16::try_from(1 + sign.width() + self.0.visual_cursor()).unwrap_or(u16::MAX);
        frame.set_cursor_position((area.x + offset.min(area.width.saturating_sub(1)), area.y));
    }
}
