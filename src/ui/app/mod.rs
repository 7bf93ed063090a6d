//! The stack of screens and the one overlay above it.

pub mod header;
pub mod perform;
pub mod playback;
pub mod time_travel;

use std::sync::Arc;

use crossterm::event::{Event as TerminalEvent, KeyCode, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};

use self::header::Banner;
use self::playback::Playback;
use super::views;
use super::views::Overview;
use crate::analysis::rule::Rule;
use crate::engine::Observation;
use crate::model::{Finding, Mute, ObjectRef, SiteId, Text};
use crate::recording::RecorderStatus;
use crate::ui::commands::{Command, Motion, SHORT_STEP};
use crate::ui::handles::Handles;
use crate::ui::view::{Target, View};
use crate::ui::views::screen::{Capture, Screen};
use crate::ui::widgets::prompt::{Prompt, Typed};

const ROWS_PER_NOTCH: usize = 3;

/// What the app needs from the terminal.
#[derive(Debug, PartialEq)]
pub enum Request {
    Quit,
    Suspend,
    Copy(String),
    Acknowledge(Text),
    Mutes(Vec<Mute>),
}

#[derive(Clone, PartialEq)]
pub enum Question {
    Filter,
    /// A filter whose best match opens at once.
    Jump,
    GoTo,
    /// For how long and why, about this finding.
    Mute(Text),
}

pub enum Overlay {
    Asking(Question, Prompt),
    /// Shown in the footer until the next key.
    Notice(String),
}

pub struct App {
    pub banner: Banner,
    pub handles: Handles,
    pub view: View,
    /// While the screen is frozen, the snapshot that it would show.
    pub withheld: Option<Arc<Observation>>,
    pub past: Option<Playback>,
    pub last_rewind: Option<Playback>,
    overview: Overview,
    /// Above the overview, last on top.
    pub stack: Vec<Box<dyn Screen>>,
    pub overlay: Option<Overlay>,
}

impl App {
    pub fn new(banner: Banner, handles: Handles, observation: Arc<Observation>) -> Self {
        let view =
            View { observation, scope: None, namespace: None, is_past: false, redraw: Arc::clone(&handles.redraw) };
        Self {
            banner,
            view,
            handles,
            withheld: None,
            past: None,
            last_rewind: None,
            overview: Overview::default(),
            stack: Vec::new(),
            overlay: None,
        }
    }

    pub fn show(&mut self, observation: Arc<Observation>) {
        if let Some(past) = self.past.as_mut().or(self.last_rewind.as_mut()) {
            past.extend_to(observation.now);
        }
        *self.withheld.as_mut().unwrap_or(&mut self.view.observation) = observation;
    }

    pub fn top(&mut self) -> &mut dyn Screen {
        self.stack.last_mut().map_or(&mut self.overview, |screen| screen.as_mut())
    }

    /// The nodes on screen, whose heartbeats are worth asking for.
    pub fn nodes_on_screen(&mut self) -> Vec<(SiteId, Text)> {
        let node = |Target { site, object }| if let ObjectRef::Node(id) = object { Some((site, id)) } else { None };
        self.top().on_screen().into_iter().filter_map(node).collect()
    }

    pub fn selected_finding(&mut self) -> Option<Arc<Finding>> {
        let ObjectRef::Finding(id) = self.top().subject()?.object else { return None };
        self.view.observation.finding(&id).cloned()
    }

    /// The screen's own commands, behind those that apply to the selection.
    fn commands(&mut self) -> Vec<Command> {
        let finding = self.selected_finding();
        let has_file = finding.as_ref().is_some_and(|finding| matches!(finding.diagnosis.subject, ObjectRef::File(..)));
        let is_muted = finding.as_ref().is_some_and(|finding| finding.mute.is_some());
        let latched =
            finding.is_some_and(|each| !each.acknowledged && Rule::named(&each.rule).is_some_and(|rule| rule.latches));
        let special = [
            has_file.then_some(Command::Diff),
            latched.then_some(Command::Acknowledge),
            is_muted.then_some(Command::Unmute),
            self.top().time().map(|_| Command::Then),
        ];
        let of_time: &[Command] = match (&self.past, &self.withheld) {
            (Some(_), _) => &[
                Command::Now,
                Command::Earlier(SHORT_STEP),
                Command::Later(SHORT_STEP),
                Command::Freeze,
                Command::Faster,
            ],
            (None, Some(_)) => &[Command::Freeze],
            (None, None) => &[],
        };
        let is_past = self.view.is_past;
        let all =
            of_time.iter().copied().chain(special.into_iter().flatten()).chain(self.top().commands().iter().copied());
        all.filter(|command| !(is_past && command.needs_the_present() || is_muted && *command == Command::Mute))
            .collect()
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        if header::too_small(frame) {
            return;
        }
        let rows = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)];
        let [header, body, footer] = Layout::vertical(rows).areas(frame.area());
        if let Some(observation) = self.past.as_mut().and_then(Playback::advance) {
            self.view.observation = observation;
        }
        let view = self.view.clone();
        let not_now = self
            .past
            .as_ref()
            .map(|past| past.describe(view.observation.now))
            .or(self.withheld.as_ref().map(|_| "FROZEN".into()));
        let unrecorded =
            self.handles.recorder_status.as_ref().and_then(RecorderStatus::problem).map(|_| "NOT RECORDING".into());
        header::header(frame, header, &self.banner, &view, not_now.or(unrecorded));
        self.top().refresh(&view);
        self.top().draw(frame, body, &view);
        let (commands, at_top) = (self.commands(), self.stack.is_empty());
        match &self.overlay {
            Some(Overlay::Asking(Question::Filter, prompt)) => prompt.draw(frame, footer, "/", ""),
            Some(Overlay::Asking(Question::Jump, prompt)) => {
                prompt.draw(frame, footer, "@", "a name, an id or ip:port");
            }
            Some(Overlay::Asking(Question::GoTo, prompt)) => {
                let names: Vec<_> = views::named(prompt.text()).map(|route| route.name).collect();
                prompt.draw(frame, footer, ":", &names.join("  "));
            }
            Some(Overlay::Asking(Question::Mute(_), prompt)) => {
                prompt.draw(frame, footer, "mute for ", "a time and a reason, such as: 2h waiting for INC-7");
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
        match (command, self.overlay.take()) {
            (Some(Command::Quit), _) => Some(Request::Quit),
            (Some(Command::Suspend), _) => Some(Request::Suspend),
            (_, Some(Overlay::Asking(question, prompt))) => self.type_in(question, prompt, event),
            (_, Some(Overlay::Notice(_)) | None) => match self.top().capture(event) {
                Capture::Declined => self.perform(command?),
                Capture::Close => self.stack.pop().and(None),
                Capture::Taken => None,
            },
        }
    }

    fn point(&mut self, mouse: MouseEvent) -> Option<Request> {
        let motion = match mouse.kind {
            MouseEventKind::ScrollUp => Motion::Up,
            MouseEventKind::ScrollDown => Motion::Down,
            MouseEventKind::Down(MouseButton::Left) if self.top().click(mouse.row) => {
                return self.perform(Command::Open);
            }
            _ => return None,
        };
        (0..ROWS_PER_NOTCH).for_each(|_| self.top().perform(Command::Move(motion)));
        None
    }

    fn type_in(&mut self, question: Question, mut prompt: Prompt, event: &TerminalEvent) -> Option<Request> {
        let typed = prompt.handle(event);
        if matches!(question, Question::Filter | Question::Jump) {
            let view = self.view.clone();
            self.top().refresh(&view);
            self.top().filter(if typed == Typed::Cancelled { "" } else { prompt.text() });
            let arrow = event.as_key_event().filter(|key| matches!(key.code, KeyCode::Up | KeyCode::Down));
            arrow.and_then(Command::of).into_iter().for_each(|motion| self.top().perform(motion));
        }
        match (typed, question) {
            (Typed::Editing, question) => self.overlay = Some(Overlay::Asking(question, prompt)),
            (Typed::Entered, Question::GoTo) => return self.go_to(prompt.text().trim()),
            (Typed::Entered, Question::Mute(finding)) => return self.mute(&finding, prompt.text()),
            (_, Question::Jump) => {
                let chosen = self.stack.pop()?.selection().filter(|_| typed == Typed::Entered)?;
                self.open(chosen);
            }
            _ => {}
        }
        None
    }
}
