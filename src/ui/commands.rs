//! Every key, declared once for handling, help, footer and documentation. None of them changes a cluster.

use crossterm::event::KeyCode::{self, Char};
use crossterm::event::{KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Move(Motion),
    Open,
    Back,
    Leave,
    Quit,
    Filter,
    GoTo,
    Sort,
    Reverse,
    /// Counted from 1; 0 is all.
    Region(usize),
    Copy,
    Mark,
    Actions,
    Diff,
    Acknowledge,
    Help,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
}

impl Motion {
    pub fn apply(self, position: usize, page: usize, last: usize) -> usize {
        let moved = match self {
            Self::Up => position.saturating_sub(1),
            Self::Down => position + 1,
            Self::PageUp => position.saturating_sub(page),
            Self::PageDown => position + page,
            Self::First => 0,
            Self::Last => last,
        };
        moved.min(last)
    }
}

pub struct Binding {
    /// As shown.
    pub keys: &'static str,
    codes: &'static [KeyCode],
    pub command: Command,
    /// For the footer.
    pub label: &'static str,
    pub help: &'static str,
}

const fn bind(
    keys: &'static str,
    codes: &'static [KeyCode],
    command: Command,
    label: &'static str,
    help: &'static str,
) -> Binding {
    Binding { keys, codes, command, label, help }
}

pub static BINDINGS: &[Binding] = &[
    bind("↑ k", &[KeyCode::Up, Char('k')], Command::Move(Motion::Up), "up", "Up"),
    bind("↓ j", &[KeyCode::Down, Char('j')], Command::Move(Motion::Down), "down", "Down"),
    bind("pgup", &[KeyCode::PageUp], Command::Move(Motion::PageUp), "page up", "A page up"),
    bind("pgdn", &[KeyCode::PageDown], Command::Move(Motion::PageDown), "page down", "A page down"),
    bind("g", &[Char('g'), KeyCode::Home], Command::Move(Motion::First), "top", "To the top"),
    bind("G", &[Char('G'), KeyCode::End], Command::Move(Motion::Last), "end", "To the end"),
    bind("enter", &[KeyCode::Enter, KeyCode::Right], Command::Open, "open", "Open the selection"),
    bind("esc", &[KeyCode::Esc, KeyCode::Left], Command::Back, "back", "Clear the filter, or go back"),
    bind("/", &[Char('/')], Command::Filter, "filter", "Filter by words; !word excludes"),
    bind(":", &[Char(':')], Command::GoTo, "view", "Go to a view by name"),
    bind("o", &[Char('o')], Command::Sort, "sort", "Order by the next column"),
    bind("O", &[Char('O')], Command::Reverse, "reverse", "Reverse the order"),
    bind("1-9", &[], Command::Region(1), "region", "Show one region; 0 shows all"),
    bind("c", &[Char('c')], Command::Copy, "copy", "Copy the id, or a finding's command"),
    bind("space", &[Char(' ')], Command::Mark, "mark", "Mark a row, to act on several at once"),
    bind(
        "X",
        &[Char('X')],
        Command::Actions,
        "actions",
        "What can be done; nothing happens without a plan and a typed name",
    ),
    bind("D", &[Char('D')], Command::Diff, "diff", "Compare a stale file with a fresh sibling's"),
    bind("a", &[Char('a')], Command::Acknowledge, "acknowledge", "Acknowledge a finding that stays until then"),
    bind("?", &[Char('?')], Command::Help, "help", "This help"),
    bind("q", &[Char('q')], Command::Leave, "quit", "Go back; on the first screen, quit"),
    bind("ctrl-c", &[], Command::Quit, "quit", "Quit from anywhere"),
];

impl Command {
    pub fn of(key: KeyEvent) -> Option<Self> {
        if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) {
            return (key.code == Char('c')).then_some(Self::Quit);
        }
        let digit = key.code.as_char().and_then(|character| character.to_digit(10));
        let bound = || BINDINGS.iter().find(|binding| binding.codes.contains(&key.code)).map(|binding| binding.command);
        digit.map(|digit| Self::Region(digit as usize)).or_else(bound)
    }

    pub fn binding(self) -> Option<&'static Binding> {
        BINDINGS.iter().find(|binding| binding.command == self)
    }
}
