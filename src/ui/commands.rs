//! Every command with its default keys, declared once for handling, help, footer and documentation.

use std::time::Duration;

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
    Why,
    /// The same key, wherever there is text to wrap.
    Wrap,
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
    /// One of the config file's own commands, by its position there.
    Custom(usize),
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
    /// Under `[keys]` in the config file.
    pub name: &'static str,
    /// Parted by spaces. `None` if it takes the keys of the other binding of its name, on screens where that has no use.
    pub default_keys: Option<&'static str>,
    pub command: Command,
    /// For the footer.
    pub label: &'static str,
    pub help: &'static str,
}

const fn bind(
    name: &'static str,
    keys: &'static str,
    command: Command,
    label: &'static str,
    help: &'static str,
) -> Binding {
    Binding { name, default_keys: Some(keys), command, label, help }
}

const fn same_key(name: &'static str, command: Command, label: &'static str, help: &'static str) -> Binding {
    Binding { name, default_keys: None, command, label, help }
}

pub const SHORT_STEP: Duration = seconds(10);
const LONG_STEP: Duration = seconds(300);
/// By task, as the help lists them.
pub static BINDINGS: &[(&str, &[Binding])] = &[
    (
        "Find the cause",
        &[
            bind("why", "w", Command::Why, "why", "From the selection to the cause of its trouble"),
            bind(
                "logs",
                "l",
                Command::Logs,
                "logs",
                "Follow the logs of a workload, of marked rows, a node or a server",
            ),
            bind("events", "e", Command::Events, "events", "The event stream, filtered to the selection"),
            bind("versions", "v", Command::Versions, "versions", "A job's versions, and what changed"),
            bind(
                "spec",
                "s",
                Command::Specification,
                "spec",
                "A job's specification as it was written, with secrets masked",
            ),
            bind("json", "y", Command::Json, "json", "The raw JSON, with secrets masked"),
            bind("files", "f", Command::Files, "files", "Browse an allocation's files"),
            bind("diff", "D", Command::Diff, "diff", "Compare a stale file with another allocation's current one"),
            bind("shell", "x", Command::Shell, "shell", "Open a shell in the selection's task, after a yes"),
            bind("reveal", "R", Command::Reveal, "reveal", "Show what is masked, or mask it again"),
        ],
    ),
    (
        "Repair",
        &[
            bind(
                "actions",
                "X",
                Command::Actions,
                "actions",
                "List the actions; each needs a plan and a typed confirmation",
            ),
            bind("mark", "space", Command::Mark, "mark", "Mark a row, to act on several at once"),
            same_key("open", Command::Retry, "try again now", "On an outcome: replace the allocations that still wait"),
            bind(
                "undo",
                "u",
                Command::Undo,
                "undo",
                "On an outcome, or in :audit for the latest action: plan its inverse",
            ),
            bind(
                "override",
                "!",
                Command::Override,
                "go ahead all the same",
                "On a plan that is refused: go on to its confirmation",
            ),
        ],
    ),
    (
        "Hand over",
        &[
            bind("note", "i", Command::Note, "note", "Add a note to an incident, a job or a node"),
            bind("mute", "m", Command::Mute, "mute", "Mute an incident, a job or a node for a time"),
            same_key("mute", Command::Unmute, "unmute", "On a muted finding: end its mute"),
            bind(
                "acknowledge",
                "a",
                Command::Acknowledge,
                "acknowledge",
                "Acknowledge a finding that does not clear by itself",
            ),
            bind("report", "E", Command::Report, "report", "Write an incident report of the moment on screen"),
            bind("save", "W", Command::Save, "save", "Write the view to a file"),
            bind("copy", "c", Command::Copy, "copy", "Copy the id, or a finding's command"),
            bind("copy-command", "C", Command::CopyCli, "command", "Copy the matching nomad or consul command"),
        ],
    ),
    (
        "Get around",
        &[
            bind("up", "up k", Command::Move(Motion::Up), "up", "Up"),
            bind("down", "down j", Command::Move(Motion::Down), "down", "Down"),
            bind("page-up", "pgup", Command::Move(Motion::PageUp), "page up", "A page up"),
            bind("page-down", "pgdn", Command::Move(Motion::PageDown), "page down", "A page down"),
            bind("top", "g home", Command::Move(Motion::First), "top", "To the top"),
            bind("end", "G end", Command::Move(Motion::Last), "end", "To the end"),
            bind("open", "enter right", Command::Open, "open", "Open the selection"),
            bind("back", "esc left", Command::Back, "back", "Clear the filter, or go back"),
            bind("next-tab", "tab", Command::NextTab, "next tab", "The next tab; each keeps its place"),
            bind("previous-tab", "shift-tab", Command::PreviousTab, "previous tab", "The tab before"),
            bind("view", ":", Command::GoTo, "view", "Go to a view or a region by name; :ns NAME shows one namespace"),
            bind("jump", "@", Command::Jump, "jump", "Jump to anything by name, id or ip:port"),
            bind("region", "", Command::Region(1), "region", "Show one region; 0 shows all"),
            bind("filter", "/", Command::Filter, "filter", "Filter a table by words; !word excludes"),
            bind("sort", "o", Command::Sort, "sort", "Order by the next column"),
            bind("reverse", "O", Command::Reverse, "reverse", "Reverse the order"),
            same_key(
                "switch",
                Command::Enlarge,
                "picture",
                "On a tab: give its picture the whole height, or the table again",
            ),
            bind("help", "?", Command::Help, "help", "This help"),
            bind("leave", "q", Command::Leave, "quit", "Go back; on the first screen, quit"),
            bind("suspend", "ctrl-z", Command::Suspend, "suspend", "Suspend; fg comes back"),
            bind("quit", "ctrl-c", Command::Quit, "quit", "Quit from anywhere"),
        ],
    ),
    (
        "Read logs and files",
        &[
            same_key(
                "filter",
                Command::Search,
                "search",
                "Search a text; in the logs of tasks, enter searches all their files",
            ),
            bind("next-match", "n", Command::NextMatch, "next", "The next match"),
            bind("previous-match", "N", Command::PreviousMatch, "previous", "The previous match"),
            bind(
                "only-matches",
                "F",
                Command::OnlyMatches,
                "only matches",
                "Show only the lines that match, or all again",
            ),
            bind(
                "search-more",
                "M",
                Command::SearchMore,
                "search more",
                "In a search of logs: read four times as much",
            ),
            bind(
                "raw",
                "J",
                Command::RawJson,
                "raw",
                "In a log: show JSON lines as they were written, or readable again",
            ),
            same_key("why", Command::Wrap, "wrap", "Wrap long lines, or cut them"),
            bind("patterns", "P", Command::Patterns, "patterns", "In a log: each kind of line once, with its count"),
            bind("switch", "t", Command::Switch, "switch", "Switch between stdout and stderr, or between log levels"),
        ],
    ),
    (
        "Go back in time",
        &[
            bind(
                "pause",
                "p",
                Command::Freeze,
                "pause/go",
                "Freeze the screen while collection goes on; in the past, play or pause",
            ),
            bind("earlier", "[", Command::Earlier(SHORT_STEP), "-10s", "Ten seconds back in time"),
            bind("much-earlier", "{", Command::Earlier(LONG_STEP), "-5m", "Five minutes back"),
            bind("later", "]", Command::Later(SHORT_STEP), "+10s", "Ten seconds forward"),
            bind("much-later", "}", Command::Later(LONG_STEP), "+5m", "Five minutes forward"),
            bind(
                "rewind",
                "T",
                Command::Then,
                "rewind",
                "Go to the time of a timeline entry; :at 17:01:51 goes to any time",
            ),
            bind("latest", "L", Command::Now, "latest", "Back to now; in a replay, to its end"),
            bind("faster", "+ =", Command::Faster, "faster", "Play faster"),
            bind("slower", "-", Command::Slower, "slower", "Play slower"),
        ],
    ),
];

pub fn all_bindings() -> impl Iterator<Item = &'static Binding> {
    BINDINGS.iter().flat_map(|(_, bindings)| *bindings)
}

impl Command {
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
