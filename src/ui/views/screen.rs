//! What every screen can do.

use crossterm::event::Event as TerminalEvent;
use ratatui::Frame;
use ratatui::layout::{Position, Rect};

use crate::cluster::{Interest, Time};
use crate::ui::commands::Command;
use crate::ui::view::{Target, View};

/// What a screen asks the app to do. Screens never change the navigation themselves.
pub enum Effect {
    /// Show this object above the screen.
    Open(Target),
    Push(Box<dyn Screen>),
    Close,
    /// The same, with a notice.
    CloseWith(String),
    /// The same, after an action was taken on what the screen beneath has marked.
    CloseAndUnmark,
    /// Show this in the footer until the next key.
    Notify(String),
}

pub enum Capture {
    Declined,
    Taken(Option<Effect>),
}

pub trait Screen {
    /// Brings what it derives from the observation up to date. Called before `draw` and before any command.
    fn refresh(&mut self, _view: &View) {}

    /// For a key that acts on the selection, when the rows of a large table have yet to come.
    fn wait_for_rows(&mut self, _view: &View) {}

    /// `area` may be any part of the window, so that a screen can be one pane among several.
    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View);

    /// What to do once it has served its purpose, with no key pressed.
    fn finished(&self) -> Option<Effect> {
        None
    }

    /// Another screen covers it, so it should stop asking the cluster for what only it shows.
    fn hide(&mut self) {}

    /// For the breadcrumbs.
    fn name(&self) -> String;

    /// For the footer, most useful first.
    fn commands(&self) -> &'static [Command];

    fn perform(&mut self, command: Command) -> Option<Effect>;

    /// Returns whether that changed anything.
    fn filter(&mut self, _words: &str) -> bool {
        false
    }

    /// The user has pressed enter on these words.
    fn filter_entered(&mut self, _words: &str) -> Option<Effect> {
        None
    }

    /// Selects what is drawn there. Returns whether it was selected already.
    fn click(&mut self, _at: Position) -> bool {
        false
    }

    /// When the selected entry happened.
    fn time(&self) -> Option<Time> {
        None
    }

    fn reads_the_cluster(&self) -> bool {
        false
    }
    /// All that it holds, for a file.
    fn text(&self, _view: &View) -> Vec<String> {
        Vec::new()
    }
    /// Where `enter` leads.
    fn selection(&self) -> Option<Target> {
        None
    }

    /// A screen that is being typed into takes events before they become commands.
    fn capture(&mut self, _event: &TerminalEvent) -> Capture {
        Capture::Declined
    }

    fn marked(&self) -> Vec<Target> {
        Vec::new()
    }

    /// The objects on screen, whose state is worth more requests.
    fn on_screen(&self) -> Vec<Target> {
        self.subject().into_iter().collect()
    }

    fn interest(&self, _view: &View) -> Interest {
        Interest::default()
    }

    /// What the screen is about now: the selected row, or the object whose detail it is.
    fn subject(&self) -> Option<Target> {
        self.selection()
    }
}
