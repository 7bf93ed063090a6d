//! The config file's own commands, on the selected row.

use super::{App, Question, Request};
use crate::config::CustomCommand;
use crate::ui::invocation::Invocation;
use crate::ui::keymap::Keymap;
use crate::ui::prelude::*;

impl App {
    /// The error says why it does not apply to the selection.
    fn invocation(&mut self, command: &'static CustomCommand) -> Result<Invocation, String> {
        let selected = self.top().subject().ok_or("nothing is selected")?;
        if !command.harmless && (self.time.is_past() || self.banner.read_only.contains(&selected.site.cluster)) {
            let mode = if self.time.is_past() { "a recording" } else { "read-only" };
            return Err(format!("this is {mode}, and {} is not marked as harmless", command.name));
        }
        Invocation::new(command, selected, &self.shown)
    }

    /// Those that apply to the selection.
    pub(super) fn custom_commands(&mut self) -> Vec<Command> {
        let all = Keymap::installed().custom.iter().enumerate();
        all.filter(|(_, own)| self.invocation(own).is_ok()).map(|(position, _)| Command::Custom(position)).collect()
    }

    pub(super) fn run_custom(&mut self, position: usize) -> Option<Request> {
        match self.invocation(Keymap::installed().custom.get(position)?) {
            Ok(invocation) if invocation.command.harmless => return Some(Request::Run(invocation)),
            Ok(invocation) => self.ask(Question::Run(invocation)),
            Err(why) => self.notify(why),
        }
        None
    }
}
