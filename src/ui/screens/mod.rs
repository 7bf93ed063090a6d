//! The screens, and the names by which `:` finds them.

mod actions;
mod audit;
mod details;
mod diff;
mod lists;
mod log;
mod overview;
mod pager;

use crossterm::event::Event;
use ratatui::Frame;
use ratatui::layout::Rect;

pub use self::actions::Actions;
pub use self::details::Detail;
pub use self::diff::Diff;
use self::lists::List;
pub use self::overview::Overview;
use self::pager::Pager;
use super::commands::{BINDINGS, Command};
use super::theme::Tone;
use super::widgets::cell::Cell;
use super::widgets::page::Page;
use super::widgets::rows::Row;
use super::{Links, Target, View};

#[derive(PartialEq, Eq)]
pub(super) enum Capture {
    Declined,
    Taken,
    Close,
}

pub(super) trait Screen {
    /// Brings what it derives from the snapshot up to date. Called before `draw` and before any command.
    fn refresh(&mut self, _view: &View) {}

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View);

    /// For the footer, most useful first.
    fn commands(&self) -> &'static [Command];

    fn perform(&mut self, command: Command);

    /// Returns whether that changed anything.
    fn filter(&mut self, _words: &str) -> bool {
        false
    }

    /// Where `enter` leads.
    fn selection(&self) -> Option<Target> {
        None
    }

    /// A screen that is being typed into takes events before they become commands.
    fn capture(&mut self, _event: &Event) -> Capture {
        Capture::Declined
    }

    fn marked(&self) -> Vec<Target> {
        Vec::new()
    }

    /// The objects on screen, whose state is worth more requests.
    fn in_sight(&self) -> Vec<Target> {
        self.subject().into_iter().collect()
    }

    /// What the screen is about now: the selected row, or the object whose detail it is.
    fn subject(&self) -> Option<Target> {
        self.selection()
    }
}

pub(super) struct Place {
    pub name: &'static str,
    aliases: &'static [&'static str],
    about: &'static str,
    /// `None` for the first screen, which is always at the bottom of the stack.
    pub open: fn(&Links) -> Option<Box<dyn Screen>>,
}

const fn list<R: Row>(name: &'static str, aliases: &'static [&'static str], about: &'static str) -> Place {
    Place { name, aliases, about, open: |_| Some(Box::new(List::<R>::default())) }
}

static PLACES: &[Place] = &[
    Place { name: "overview", aliases: &["findings", "home"], about: "What is wrong, where, and why", open: |_| None },
    list::<lists::ServerRow>("servers", &["raft"], "Leaders, voters, terms and lag"),
    list::<lists::NodeRow>("nodes", &["clients"], "Client nodes"),
    list::<lists::JobRow>("jobs", &[], "Jobs, running beside wanted"),
    list::<lists::AllocationRow>("allocations", &["allocs"], "Allocations"),
    list::<lists::ServiceRow>("services", &["svc"], "Services, expected beside registered"),
    list::<lists::MomentRow>("timeline", &[], "What happened when, in UTC"),
    list::<overview::SiteRow>("regions", &["datacenters", "dc"], "Each region's sources and their age"),
    list::<lists::GapRow>("unchecked", &["gaps"], "All that is not checked, and why"),
    Place { name: "log", aliases: &[], about: "The console's own log", open: |_| Some(Box::new(log::Log::default())) },
    Place {
        name: "audit",
        aliases: &[],
        about: "Every action, and its outcome",
        open: |links| Some(Box::new(Pager::of(audit::page(links)))),
    },
];

/// The views that `typed` is the start of.
pub(super) fn named(typed: &str) -> impl Iterator<Item = &'static Place> {
    let typed = typed.trim().to_lowercase();
    PLACES.iter().filter(move |place| place.aliases.iter().chain([&place.name]).any(|name| name.starts_with(&typed)))
}

pub(super) fn help() -> Box<dyn Screen> {
    let row = |key: String, text: &str| (vec![Cell::text(key).toned(Tone::Accent), Cell::text(text)], None);
    let mut page = Page::titled("HELP");
    page.table("Views", &["", ""], PLACES.iter().map(|place| row(format!(":{}", place.name), place.about)));
    page.table("Keys", &["", ""], BINDINGS.iter().map(|binding| row(binding.keys.into(), binding.help)));
    Box::new(Pager::of(page))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_keys_page_is_current() {
        let views: Vec<_> = PLACES.iter().map(|place| format!("| `:{}` | {} |", place.name, place.about)).collect();
        let keys: Vec<_> =
            BINDINGS.iter().map(|binding| format!("| `{}` | {} |", binding.keys, binding.help)).collect();
        let (views, keys) = (views.join("\n"), keys.join("\n"));
        let generated = format!(
            "## Views\n\n| View | Shows |\n|---|---|\n{views}\n\n## Keys\n\n| Key | Does |\n|---|---|\n{keys}\n"
        );
        crate::testing::assert_generated("docs/dashboard.md", &generated);
    }
}
