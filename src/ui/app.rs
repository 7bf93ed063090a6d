//! The stack of screens, the one overlay above it, and what each command does.

use std::sync::Arc;

use crossterm::event::{Event, KeyEventKind};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};

use super::chrome::{self, Banner};
use super::commands::Command;
use super::screens::{self, Actions, Capture, Detail, Diff, Overview, Screen};
use super::widgets::prompt::{Prompt, Typed};
use super::{Links, Target, View};
use crate::engine::Snapshot;
use crate::model::{Finding, Object, SiteId, Text};
use crate::rules::Rule;

/// What the app needs from the terminal.
#[derive(Debug, PartialEq)]
pub enum Request {
    Quit,
    Copy(String),
    Acknowledge(Text),
}

enum Overlay {
    Filter(Prompt),
    GoTo(Prompt),
    /// Shown in the footer until the next key.
    Notice(String),
}

pub struct App {
    banner: Banner,
    pub(super) links: Links,
    view: View,
    overview: Overview,
    /// Above the overview, last on top.
    stack: Vec<Box<dyn Screen>>,
    overlay: Option<Overlay>,
}

impl App {
    pub fn new(banner: Banner, links: Links, snapshot: Arc<Snapshot>) -> Self {
        Self {
            banner,
            view: View { snapshot, scope: None, redraw: Arc::clone(&links.redraw) },
            links,
            overview: Overview::default(),
            stack: Vec::new(),
            overlay: None,
        }
    }

    pub fn show(&mut self, snapshot: Arc<Snapshot>) {
        self.view.snapshot = snapshot;
    }

    fn top(&mut self) -> &mut dyn Screen {
        self.stack.last_mut().map_or(&mut self.overview, |screen| screen.as_mut())
    }

    /// The nodes on screen, whose heartbeats are worth asking for.
    pub fn nodes_in_sight(&mut self) -> Vec<(SiteId, Text)> {
        let node = |Target { site, object }| if let Object::Node(id) = object { Some((site, id)) } else { None };
        self.top().in_sight().into_iter().filter_map(node).collect()
    }

    fn selected_finding(&mut self) -> Option<Arc<Finding>> {
        let Object::Finding(id) = self.top().subject()?.object else { return None };
        self.view.snapshot.finding(&id).cloned()
    }

    /// The screen's own commands, behind those that apply to the selection.
    fn commands(&mut self) -> Vec<Command> {
        let finding = self.selected_finding();
        let has_file = finding.as_ref().is_some_and(|finding| finding.diagnosis.subject.file.is_some());
        let latched =
            finding.is_some_and(|each| !each.acknowledged && Rule::named(each.rule).is_some_and(|rule| rule.latches));
        let special = [has_file.then_some(Command::Diff), latched.then_some(Command::Acknowledge)];
        special.into_iter().flatten().chain(self.top().commands().iter().copied()).collect()
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        if chrome::too_small(frame) {
            return;
        }
        let rows = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)];
        let [header, body, footer] = Layout::vertical(rows).areas(frame.area());
        let view = self.view.clone();
        chrome::header(frame, header, &self.banner, &view);
        self.top().refresh(&view);
        self.top().draw(frame, body, &view);
        let (commands, at_top) = (self.commands(), self.stack.is_empty());
        match &self.overlay {
            Some(Overlay::Filter(prompt)) => prompt.draw(frame, footer, "/", ""),
            Some(Overlay::GoTo(prompt)) => {
                let names: Vec<_> = screens::named(prompt.text()).map(|place| place.name).collect();
                prompt.draw(frame, footer, ":", &names.join("  "));
            }
            Some(Overlay::Notice(text)) => chrome::notice(frame, footer, text),
            None => chrome::footer(frame, footer, &commands, at_top),
        }
    }

    pub fn handle(&mut self, event: &Event) -> Option<Request> {
        let command = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => Command::of(*key),
            Event::Paste(_) => None,
            _ => return None,
        };
        match self.overlay.take() {
            _ if command == Some(Command::Quit) => return Some(Request::Quit),
            Some(Overlay::Filter(mut prompt)) => {
                let typed = prompt.handle(event);
                self.top().filter(if typed == Typed::Cancelled { "" } else { prompt.text() });
                self.overlay = (typed == Typed::Editing).then_some(Overlay::Filter(prompt));
            }
            Some(Overlay::GoTo(mut prompt)) => match prompt.handle(event) {
                Typed::Editing => self.overlay = Some(Overlay::GoTo(prompt)),
                Typed::Entered => return self.go_to(prompt.text().trim()),
                Typed::Cancelled => {}
            },
            Some(Overlay::Notice(_)) | None => match self.top().capture(event) {
                Capture::Declined => return self.perform(command?),
                Capture::Close => drop(self.stack.pop()),
                Capture::Taken => {}
            },
        }
        None
    }

    fn perform(&mut self, command: Command) -> Option<Request> {
        let view = self.view.clone();
        self.top().refresh(&view);
        match command {
            Command::Leave if self.stack.is_empty() => return Some(Request::Quit),
            Command::Back if self.top().filter("") => {}
            Command::Back if self.stack.is_empty() => self.view.scope = None,
            Command::Back | Command::Leave => drop(self.stack.pop()),
            Command::Open => {
                let detail = self.top().selection().map(Detail::new);
                self.stack.extend(detail.map(|detail| Box::new(detail) as _));
            }
            Command::Filter if self.top().commands().contains(&command) => {
                self.overlay = Some(Overlay::Filter(Prompt::default()));
            }
            Command::GoTo => self.overlay = Some(Overlay::GoTo(Prompt::default())),
            Command::Help if !self.top().commands().contains(&command) => drop(self.stack.pop()),
            Command::Help => self.stack.push(screens::help()),
            Command::Actions if self.top().commands().contains(&command) => {
                let mut targets = self.top().marked();
                targets.extend(self.top().subject().filter(|_| targets.is_empty()));
                targets.extend(
                    view.scope.filter(|_| targets.is_empty()).map(|site| Target { site, object: Object::Site }),
                );
                self.stack.push(Box::new(Actions::new(targets, self.links.clone())));
            }
            Command::Diff => {
                let diff = Diff::of(&*self.selected_finding()?, &self.links)?;
                self.stack.push(Box::new(diff));
            }
            Command::Acknowledge => return Some(Request::Acknowledge(self.selected_finding()?.id.clone())),
            Command::Region(0) => self.view.scope = None,
            Command::Region(number) => {
                self.view.scope = view.snapshot.sites().nth(number - 1).map(|(_, site)| site.id.clone()).or(view.scope);
            }
            Command::Copy => {
                let text = copyable(&self.top().subject()?, &view.snapshot)?;
                self.overlay = Some(Overlay::Notice(format!("copied: {text}")));
                return Some(Request::Copy(text));
            }
            _ => self.top().perform(command),
        }
        None
    }

    fn go_to(&mut self, typed: &str) -> Option<Request> {
        let snapshot = Arc::clone(&self.view.snapshot);
        let site =
            snapshot.sites().map(|(_, site)| &site.id).find(|id| id.name == typed || snapshot.label(id) == typed);
        match screens::named(typed).next() {
            _ if typed.is_empty() => {}
            _ if matches!(typed, "q" | "q!" | "quit") => return Some(Request::Quit),
            _ if site.is_some() => self.view.scope = site.cloned(),
            Some(place) => self.stack = (place.open)(&self.links).into_iter().collect(),
            None => {
                self.overlay =
                    Some(Overlay::Notice(format!("no view or region is named {typed:?}; ? lists the views")));
            }
        }
        None
    }
}

fn copyable(target: &Target, snapshot: &Snapshot) -> Option<String> {
    Some(match &target.object {
        Object::Finding(id) => snapshot.finding(id)?.diagnosis.command.clone(),
        Object::Server(id) | Object::Node(id) | Object::Allocation(id) => id.to_string(),
        Object::Job(key) | Object::Service(key) => key.name.to_string(),
        Object::Site => target.site.name.to_string(),
    })
}
