//! `:log`, the console's own log.

use tui_logger::{TuiLoggerLevelOutput, TuiLoggerWidget, TuiWidgetEvent, TuiWidgetState};

use crate::ui::prelude::*;

pub static ROUTE: Route =
    Route { name: "log", aliases: &[], about: "The console's own log", open: |_| Box::new(Log::default()) };

#[derive(Default)]
pub struct Log(TuiWidgetState);

impl Screen for Log {
    fn draw(&mut self, frame: &mut Frame, area: Rect, _view: &View) {
        tui_logger::move_events();
        let widget = TuiLoggerWidget::default()
            .state(&self.0)
            .style_error(Tone::Bad.style())
            .style_warn(Tone::Caution.style())
            .style_debug(Tone::Faint.style())
            .output_separator(' ')
            .output_level(Some(TuiLoggerLevelOutput::Long))
            .output_target(false)
            .output_file(false)
            .output_line(false);
        let body = section(frame, area, "LOG", Tone::Accent, "of this console, in local time");
        frame.render_widget(widget, body.inner(Margin::new(1, 0)));
    }

    fn name(&self) -> String {
        "log".into()
    }

    fn commands(&self) -> &'static [Command] {
        &[
            Command::Move(Motion::PageUp),
            Command::Move(Motion::PageDown),
            Command::Move(Motion::Last),
            Command::GoTo,
            Command::Help,
        ]
    }

    fn perform(&mut self, command: Command) -> Option<Effect> {
        self.0.transition(match command {
            Command::Move(Motion::Up | Motion::PageUp) => TuiWidgetEvent::PrevPageKey,
            Command::Move(Motion::Down | Motion::PageDown) => TuiWidgetEvent::NextPageKey,
            Command::Move(Motion::Last) => TuiWidgetEvent::EscapeKey,
            _ => return None,
        });
        None
    }
}
