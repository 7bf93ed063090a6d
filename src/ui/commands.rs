//! Every key, declared once for handling, help, footer and documentation. None of them changes a cluster.

use std::time::Duration;

use crossterm::event::KeyCode::{self, Char};
use crossterm::event::{KeyEvent, KeyModifiers};

use crate::cluster::seconds;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Move(Motion),
    Open,
    Back,
    Leave,
    Quit,
    Filter,
    /// The same key, for the footer of a text.
    Search,
    GoTo,
    Sort,
    Reverse,
    /// Counted from 1; 0 is all.
    Region(usize),
    Copy,
    Mark,
    /// It has no key: it follows an action on the marked rows.
    Unmark,
    Actions,
    Diff,
    Acknowledge,
    Mute,
    /// The same key, for the footer of a muted finding.
    Unmute,
    Earlier(Duration),
    Later(Duration),
    /// To the time of the selected entry.
    Then,
    Now,
    Faster,
    Slower,
    Report,
    Logs,
    Json,
    Files,
    Events,
    Versions,
    Jump,
    Freeze,
    Save,
    CopyCli,
    NextMatch,
    PreviousMatch,
    Wrap,
    /// The same key, wherever there is no text to wrap.
    Why,
    Switch,
    Reveal,
    Suspend,
    Help,
    NextTab,
    PreviousTab,
    Specification,
    Undo,
    Override,
    Patterns,
    /// The key of `Switch`, for the footer of a tab with a picture.
    Enlarge,
    Shell,
    Note,
    /// The key of `Open`, for the footer of an outcome.
    Retry,
    OnlyMatches,
    RawJson,
    SearchMore,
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

pub const SHORT_STEP: Duration = seconds(10);
const LONG_STEP: Duration = seconds(300);
/// By task, as the help lists them.
pub static BINDINGS: &[(&str, &[Binding])] = &[
    (
        "Find the cause",
        &[
            bind("w", &[], Command::Why, "why", "From the selection to the cause of its trouble"),
            bind(
                "l",
                &[Char('l')],
                Command::Logs,
                "logs",
                "Follow the logs of a workload, of marked rows, a node or a server",
            ),
            bind("e", &[Char('e')], Command::Events, "events", "The event stream, filtered to the selection"),
            bind("v", &[Char('v')], Command::Versions, "versions", "A job's versions, and what changed"),
            bind(
                "s",
                &[Char('s')],
                Command::Specification,
                "spec",
                "A job's specification as it was written, with secrets masked",
            ),
            bind("y", &[Char('y')], Command::Json, "json", "The raw JSON, with secrets masked"),
            bind("f", &[Char('f')], Command::Files, "files", "Browse an allocation's files"),
            bind(
                "D",
                &[Char('D')],
                Command::Diff,
                "diff",
                "Compare a stale file with another allocation's current one",
            ),
            bind("x", &[Char('x')], Command::Shell, "shell", "Open a shell in the selection's task, after a yes"),
            bind("R", &[Char('R')], Command::Reveal, "reveal", "Show what is masked, or mask it again"),
        ],
    ),
    (
        "Repair",
        &[
            bind(
                "X",
                &[Char('X')],
                Command::Actions,
                "actions",
                "List the actions; each needs a plan and a typed confirmation",
            ),
            bind("space", &[Char(' ')], Command::Mark, "mark", "Mark a row, to act on several at once"),
            bind(
                "enter",
                &[],
                Command::Retry,
                "try again now",
                "On an outcome: replace the allocations that still wait",
            ),
            bind(
                "u",
                &[Char('u')],
                Command::Undo,
                "undo",
                "On an outcome, or in :audit for the latest action: plan its inverse",
            ),
            bind(
                "!",
                &[Char('!')],
                Command::Override,
                "go ahead all the same",
                "On a plan that is refused: go on to its confirmation",
            ),
        ],
    ),
    (
        "Hand over",
        &[
            bind("i", &[Char('i')], Command::Note, "note", "Add a note to an incident, a job or a node"),
            bind("m", &[Char('m')], Command::Mute, "mute", "Mute an incident, a job or a node for a time"),
            bind("m", &[], Command::Unmute, "unmute", "On a muted finding: end its mute"),
            bind(
                "a",
                &[Char('a')],
                Command::Acknowledge,
                "acknowledge",
                "Acknowledge a finding that does not clear by itself",
            ),
            bind("E", &[Char('E')], Command::Report, "report", "Write an incident report of the moment on screen"),
            bind("W", &[Char('W')], Command::Save, "save", "Write the view to a file"),
            bind("c", &[Char('c')], Command::Copy, "copy", "Copy the id, or a finding's command"),
            bind("C", &[Char('C')], Command::CopyCli, "command", "Copy the matching nomad or consul command"),
        ],
    ),
    (
        "Get around",
        &[
            bind("↑ k", &[KeyCode::Up, Char('k')], Command::Move(Motion::Up), "up", "Up"),
            bind("↓ j", &[KeyCode::Down, Char('j')], Command::Move(Motion::Down), "down", "Down"),
            bind("pgup", &[KeyCode::PageUp], Command::Move(Motion::PageUp), "page up", "A page up"),
            bind("pgdn", &[KeyCode::PageDown], Command::Move(Motion::PageDown), "page down", "A page down"),
            bind("g", &[Char('g'), KeyCode::Home], Command::Move(Motion::First), "top", "To the top"),
            bind("G", &[Char('G'), KeyCode::End], Command::Move(Motion::Last), "end", "To the end"),
            bind("enter", &[KeyCode::Enter, KeyCode::Right], Command::Open, "open", "Open the selection"),
            bind("esc", &[KeyCode::Esc, KeyCode::Left], Command::Back, "back", "Clear the filter, or go back"),
            bind("tab", &[KeyCode::Tab], Command::NextTab, "next tab", "The next tab; each keeps its place"),
            bind("shift-tab", &[KeyCode::BackTab], Command::PreviousTab, "previous tab", "The tab before"),
            bind(
                ":",
                &[Char(':')],
                Command::GoTo,
                "view",
                "Go to a view or a region by name; :ns NAME shows one namespace",
            ),
            bind("@", &[Char('@')], Command::Jump, "jump", "Jump to anything by name, id or ip:port"),
            bind("1-9", &[], Command::Region(1), "region", "Show one region; 0 shows all"),
            bind("/", &[Char('/')], Command::Filter, "filter", "Filter a table by words; !word excludes"),
            bind("o", &[Char('o')], Command::Sort, "sort", "Order by the next column"),
            bind("O", &[Char('O')], Command::Reverse, "reverse", "Reverse the order"),
            bind(
                "t",
                &[],
                Command::Enlarge,
                "picture",
                "On a tab: give its picture the whole height, or the table again",
            ),
            bind("?", &[Char('?')], Command::Help, "help", "This help"),
            bind("q", &[Char('q')], Command::Leave, "quit", "Go back; on the first screen, quit"),
            bind("ctrl-z", &[], Command::Suspend, "suspend", "Suspend; fg comes back"),
            bind("ctrl-c", &[], Command::Quit, "quit", "Quit from anywhere"),
        ],
    ),
    (
        "Read logs and files",
        &[
            bind(
                "/",
                &[],
                Command::Search,
                "search",
                "Search a text; in the logs of tasks, enter searches all their files",
            ),
            bind("n", &[Char('n')], Command::NextMatch, "next", "The next match"),
            bind("N", &[Char('N')], Command::PreviousMatch, "previous", "The previous match"),
            bind(
                "F",
                &[Char('F')],
                Command::OnlyMatches,
                "only matches",
                "Show only the lines that match, or all again",
            ),
            bind("M", &[Char('M')], Command::SearchMore, "search more", "In a search of logs: read four times as much"),
            bind(
                "J",
                &[Char('J')],
                Command::RawJson,
                "raw",
                "In a log: show JSON lines as they were written, or readable again",
            ),
            bind("w", &[Char('w')], Command::Wrap, "wrap", "Wrap long lines, or cut them"),
            bind("P", &[Char('P')], Command::Patterns, "patterns", "In a log: each kind of line once, with its count"),
            bind(
                "t",
                &[Char('t')],
                Command::Switch,
                "switch",
                "Switch between stdout and stderr, or between log levels",
            ),
        ],
    ),
    (
        "Go back in time",
        &[
            bind(
                "p",
                &[Char('p')],
                Command::Freeze,
                "pause/go",
                "Freeze the screen while collection goes on; in the past, play or pause",
            ),
            bind("[", &[Char('[')], Command::Earlier(SHORT_STEP), "-10s", "Ten seconds back in time"),
            bind("{", &[Char('{')], Command::Earlier(LONG_STEP), "-5m", "Five minutes back"),
            bind("]", &[Char(']')], Command::Later(SHORT_STEP), "+10s", "Ten seconds forward"),
            bind("}", &[Char('}')], Command::Later(LONG_STEP), "+5m", "Five minutes forward"),
            bind(
                "T",
                &[Char('T')],
                Command::Then,
                "rewind",
                "Go to the time of a timeline entry; :at 17:01:51 goes to any time",
            ),
            bind("L", &[Char('L')], Command::Now, "latest", "Back to now; in a replay, to its end"),
            bind("+", &[Char('+'), Char('=')], Command::Faster, "faster", "Play faster"),
            bind("-", &[Char('-')], Command::Slower, "slower", "Play slower"),
        ],
    ),
];

fn all_bindings() -> impl Iterator<Item = &'static Binding> {
    BINDINGS.iter().flat_map(|(_, bindings)| *bindings)
}

impl Command {
    pub fn of(key: KeyEvent) -> Option<Self> {
        if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) {
            return [('c', Self::Quit), ('z', Self::Suspend)]
                .into_iter()
                .find(|(letter, _)| key.code == Char(*letter) && key.modifiers.contains(KeyModifiers::CONTROL))
                .map(|(_, command)| command);
        }
        let digit = key.code.as_char().and_then(|character| character.to_digit(10));
        let bound = || all_bindings().find(|binding| binding.codes.contains(&key.code)).map(|binding| binding.command);
        digit.map(|digit| Self::Region(digit as usize)).or_else(bound)
    }

    /// It reads or changes the cluster or our view of it as it is now, which means nothing in the past.
    pub fn needs_the_present(self) -> bool {
        matches!(
            self,
            Self::Actions
                | Self::Shell
                | Self::Note
                | Self::Logs
                | Self::Json
                | Self::Specification
                | Self::Undo
                | Self::Files
                | Self::Versions
                | Self::Diff
                | Self::Mute
                | Self::Unmute
                | Self::Acknowledge
        )
    }
    pub fn binding(self) -> Option<&'static Binding> {
        all_bindings().find(|binding| binding.command == self)
    }
}
