//! The dashboard's state: the open screens, the moment that they show, and the one overlay above them.

mod custom;
pub mod header;
mod journal;
mod navigation;
pub mod perform;
pub mod playback;
mod tab_bar;
mod time_mode;
pub mod time_travel;

use std::ops::Range;

use crossterm::event::{Event as TerminalEvent, KeyCode, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use navigation::Navigation;
use ratatui::layout::{Constraint, Layout};
use time_mode::TimeMode;
use tokio::sync::oneshot;

use self::header::Banner;
use self::playback::Playback;
use super::views;
use crate::diagnosis::rules;
use crate::history::recording::RecorderStatus;
use crate::ui::commands::SHORT_STEP;
use crate::ui::invocation::Invocation;
use crate::ui::prelude::*;
use crate::ui::views::screen::Capture;
use crate::ui::widgets::prompt::Typed;

const TAB_ROW: u16 = 1;
const ROWS_PER_NOTCH: usize = 3;

/// What the app needs from the terminal.
#[derive(Debug, PartialEq)]
pub enum Request {
    Quit,
    Suspend,
    Copy(String),
    Acknowledge(Text),
    Mutes(Vec<Mute>),
    Run(Invocation),
}

#[derive(Clone, PartialEq)]
pub enum Question {
    Filter,
    /// A filter whose best match opens at once.
    Jump,
    GoTo,
    /// For how long and why, about this finding.
    Mute(Box<Target>, Vec<Text>),
    Note(Box<Target>),
    /// Whether to run a custom command that is not harmless.
    Run(Invocation),
}

pub enum Overlay {
    Asking(Question, Prompt),
    /// Shown in the footer until the next key.
    Notice(String),
}

pub struct App {
    pub banner: Banner,
    pub handles: Handles,
    shown: Arc<Observation>,
    /// The one site and the one namespace that the screens are narrowed to.
    scope: Option<SiteId>,
    namespace: Option<Text>,
    time: TimeMode,
    navigation: Navigation,
    overlay: Option<Overlay>,
    /// As last drawn.
    tab_columns: Vec<Range<usize>>,
    /// What the command line named, until the first read is complete or a key is pressed.
    pub wanted: Option<String>,
    /// The notice that follows once an entry of the journal has been shared, or has failed to be.
    entering: Option<oneshot::Receiver<String>>,
}

impl App {
    pub fn new(banner: Banner, handles: Handles, observation: Arc<Observation>) -> Self {
        let (navigation, time) = (Navigation::new(&handles), TimeMode::default());
        Self {
            banner,
            handles,
            shown: observation,
            scope: None,
            namespace: None,
            time,
            navigation,
            overlay: None,
            tab_columns: Vec::new(),
            wanted: None,
            entering: None,
        }
    }

    pub fn show(&mut self, observation: Arc<Observation>) {
        if let Some(observation) = self.time.receive(observation) {
            self.shown = observation;
        }
        if let Some(typed) = self.wanted.take_if(|_| self.shown.synced) {
            self.open_target(&typed);
        }
    }

    pub fn view(&self) -> View {
        View {
            observation: Arc::clone(&self.shown),
            scope: self.scope.clone(),
            namespace: self.namespace.clone(),
            is_past: self.time.is_past(),
            redraw: Arc::clone(&self.handles.redraw),
        }
    }

    pub fn top(&mut self) -> &mut dyn Screen {
        self.navigation.top()
    }

    /// The nodes on screen, whose heartbeats are worth asking for.
    pub fn nodes_on_screen(&mut self) -> Vec<(SiteId, Text)> {
        let node = |Target { site, object }| if let ObjectRef::Node(id) = object { Some((site, id)) } else { None };
        self.top().on_screen().into_iter().filter_map(node).collect()
    }

    pub fn interest(&mut self) -> crate::cluster::Interest {
        let view = self.view();
        let mut interest = self.top().interest(&view);
        interest.reads.retain(|_| !view.is_past);
        interest.examined.retain(|_| !view.is_past);
        interest
    }

    pub fn selected_finding(&mut self) -> Option<Arc<Finding>> {
        let ObjectRef::Finding(id) = self.top().subject()?.object else { return None };
        self.shown.finding(&id).cloned()
    }

    /// The selection, or else the first finding of its incident that stays until it is acknowledged.
    fn latched_finding(&mut self) -> Option<Text> {
        let selected = self.selected_finding()?;
        let mut all = std::iter::once(&selected).chain(self.shown.incident_of(&selected.id)?.unmuted());
        all.find(|each| !each.acknowledged && rules::named(&each.rule).is_some_and(|rule| rule.latches))
            .map(|each| each.id.clone())
    }

    /// The screen's own commands, behind those that apply to the selection.
    fn commands(&mut self) -> Vec<Command> {
        let finding = self.selected_finding();
        let has_file = finding.as_ref().is_some_and(|finding| matches!(finding.signal.subject, ObjectRef::File(..)));
        let is_muted = finding.as_ref().is_some_and(|finding| finding.mute.is_some());
        let special = [
            has_file.then_some(Command::Diff),
            self.latched_finding().map(|_| Command::Acknowledge),
            is_muted.then_some(Command::Unmute),
            self.top().time().map(|_| Command::Then),
        ];
        let of_time: &[Command] = match self.time {
            TimeMode::Past { .. } => &[
                Command::Now,
                Command::Earlier(SHORT_STEP),
                Command::Later(SHORT_STEP),
                Command::Freeze,
                Command::Faster,
            ],
            TimeMode::Frozen { .. } => &[Command::Freeze],
            TimeMode::Live { .. } => &[],
        };
        let is_past = self.time.is_past();
        let of_row = special.into_iter().flatten().chain(self.custom_commands());
        let all = of_time.iter().copied().chain(of_row).chain(self.top().commands().iter().copied());
        all.filter(|command| !(is_past && command.needs_the_present() || is_muted && *command == Command::Mute))
            .collect()
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        if header::too_small(frame) {
            return;
        }
        let rows = [Constraint::Length(1), Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)];
        let [header, tabs, body, footer] = Layout::vertical(rows).areas(frame.area());
        if let Some(observation) = self.time.playback().and_then(Playback::advance) {
            self.shown = observation;
        }
        self.tell_of_entry();
        let view = self.view();
        let not_now = self.time.describe(self.shown.now);
        let unrecorded =
            self.handles.recorder_status.as_ref().and_then(RecorderStatus::problem).map(|_| "NOT RECORDING".into());
        header::header(frame, header, &self.banner, &view, not_now.or(unrecorded));
        self.top().refresh(&view);
        if let Some(effect) = self.top().finished() {
            self.apply(effect);
            self.top().refresh(&view);
        }
        self.top().draw(frame, body, &view);
        self.tab_columns = tab_bar::draw(frame, tabs, &self.navigation, &view);
        let (commands, at_top) = (self.commands(), self.navigation.is_at_home());
        match &self.overlay {
            Some(Overlay::Asking(Question::Filter, prompt)) => prompt.draw(frame, footer, "/", ""),
            Some(Overlay::Asking(Question::Jump, prompt)) => {
                prompt.draw(frame, footer, "@", "a name, an id or ip:port");
            }
            Some(Overlay::Asking(Question::GoTo, prompt)) => {
                let names: Vec<_> = views::named(prompt.text()).map(|route| route.name).collect();
                prompt.draw(frame, footer, ":", &names.join("  "));
            }
            Some(Overlay::Asking(Question::Note(_), prompt)) => {
                prompt.draw(frame, footer, "note: ", "for the report and the next shift");
            }
            Some(Overlay::Asking(Question::Mute(..), prompt)) => {
                prompt.draw(frame, footer, "mute for ", "a time and a reason, such as: 2h waiting for INC-7");
            }
            Some(Overlay::Asking(Question::Run(invocation), prompt)) => {
                prompt.draw(frame, footer, &invocation.question(), "type yes");
            }
            Some(Overlay::Notice(text)) => header::notice(frame, footer, text),
            None => header::footer(frame, footer, &commands, at_top),
        }
    }

    pub fn handle(&mut self, event: &TerminalEvent) -> Option<Request> {
        let command = match event {
            TerminalEvent::Key(key) if key.kind != KeyEventKind::Release => Command::of(*key),
            TerminalEvent::Paste(_) => None,
            TerminalEvent::Mouse(mouse) => return self.point(*mouse),
            _ => return None,
        };
        self.wanted = None;
        match (command, self.overlay.take()) {
            (Some(Command::Quit), _) => Some(Request::Quit),
            (Some(Command::Suspend), _) => Some(Request::Suspend),
            (_, Some(Overlay::Asking(question, prompt))) => self.type_in(question, prompt, event),
            (_, Some(Overlay::Notice(_)) | None) => match self.top().capture(event) {
                Capture::Declined => self.perform(command?),
                Capture::Taken(effect) => {
                    self.apply(effect?);
                    None
                }
            },
        }
    }

    fn point(&mut self, mouse: MouseEvent) -> Option<Request> {
        let motion = match mouse.kind {
            MouseEventKind::ScrollUp => Motion::Up,
            MouseEventKind::ScrollDown => Motion::Down,
            MouseEventKind::Down(MouseButton::Left) if mouse.row == TAB_ROW => {
                let position = self.tab_columns.iter().position(|columns| columns.contains(&mouse.column.into()))?;
                self.overlay = None;
                self.navigation.select(position);
                return None;
            }
            MouseEventKind::Down(MouseButton::Left) if self.top().click((mouse.column, mouse.row).into()) => {
                return self.perform(Command::Open);
            }
            _ => return None,
        };
        (0..ROWS_PER_NOTCH).for_each(|_| drop(self.top().perform(Command::Move(motion))));
        None
    }

    fn type_in(&mut self, question: Question, mut prompt: Prompt, event: &TerminalEvent) -> Option<Request> {
        let typed = prompt.handle(event);
        if matches!(question, Question::Filter | Question::Jump) {
            let view = self.view();
            self.top().refresh(&view);
            self.top().filter(if typed == Typed::Cancelled { "" } else { prompt.text() });
            let arrow = event.as_key_event().filter(|key| matches!(key.code, KeyCode::Up | KeyCode::Down));
            arrow.and_then(Command::of).into_iter().for_each(|motion| drop(self.top().perform(motion)));
        }
        match (typed, question) {
            (Typed::Editing, question) => self.overlay = Some(Overlay::Asking(question, prompt)),
            (Typed::Entered, Question::GoTo) => return self.go_to(prompt.text().trim()),
            (Typed::Entered, Question::Mute(target, ids)) => return self.mute(&target, &ids, prompt.text()),
            (Typed::Entered, Question::Note(target)) => self.note(&target, prompt.text()),
            (Typed::Entered, Question::Run(invocation)) if prompt.text().trim() == "yes" => {
                return Some(Request::Run(invocation));
            }
            (_, Question::Run(invocation)) => self.notify(format!("{} was not run", invocation.command.name)),
            (Typed::Entered, Question::Jump) => {
                let view = self.view();
                self.top().wait_for_rows(&view);
                let chosen = self.top().selection();
                self.navigation.back();
                self.apply(Effect::Open(chosen?));
            }
            (Typed::Entered, Question::Filter) => {
                let effect = self.top().filter_entered(prompt.text())?;
                self.apply(effect);
            }
            (_, Question::Jump) => self.navigation.back(),
            _ => {}
        }
        None
    }
}
