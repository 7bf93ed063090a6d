//! What each command does.

use super::time_mode::TimeMode;
use super::{App, Overlay, Question, Request};
use crate::actions::ops::exec::shells;
use crate::client::guard::Audit;
use crate::config::store;
use crate::diagnosis::why::find_target;
use crate::report::{markdown, with_actions};
use crate::ui::prelude::*;
use crate::ui::views::{self, Actions, Document, Logs, Why, fetched};

impl App {
    pub fn perform(&mut self, command: Command) -> Option<Request> {
        let view = self.view();
        self.top().refresh(&view);
        if command == Command::Open {
            self.top().wait_for_rows(&view);
        }
        let is_offered = self.top().commands().contains(&command);
        match command {
            _ if view.is_past && command.needs_the_present() => {
                self.notify("that needs the live cluster, and this is a recording");
            }
            Command::Earlier(_)
            | Command::Later(_)
            | Command::Then
            | Command::Now
            | Command::Faster
            | Command::Slower => self.travel(command),
            Command::Freeze if view.is_past => self.travel(command),
            Command::Report => self.save_report(),
            Command::NextTab | Command::PreviousTab => self.navigation.step(command == Command::NextTab),
            Command::Why if self.top().commands().contains(&Command::Wrap) => return self.perform(Command::Wrap),
            Command::Why => match self.top().subject() {
                Some(target) => self.navigation.push(Box::new(Why::new(target))),
                None => self.notify("nothing is selected"),
            },
            Command::Custom(position) => return self.run_custom(position),
            Command::Leave if self.navigation.is_at_home() => return Some(Request::Quit),
            Command::Back if self.top().filter("") => {}
            Command::Back if self.navigation.is_at_home() => (self.scope, self.namespace) = (None, None),
            Command::Back | Command::Leave => self.navigation.back(),
            Command::Filter if is_offered || self.top().commands().contains(&Command::Search) => {
                self.ask(Question::Filter);
            }
            Command::GoTo => self.ask(Question::GoTo),
            Command::Jump => {
                self.navigation.push(views::jump(&self.handles));
                self.ask(Question::Jump);
            }
            Command::Help if !is_offered => self.navigation.back(),
            Command::Help => {
                let help = views::help(self.top().commands());
                self.navigation.push(help);
            }
            Command::Actions if is_offered => {
                let mut targets = self.top().marked();
                targets.extend(self.top().subject().filter(|_| targets.is_empty()));
                targets.extend(
                    view.scope.filter(|_| targets.is_empty()).map(|site| Target { site, object: ObjectRef::Site }),
                );
                self.go_live();
                self.navigation.push(Box::new(Actions::new(targets, self.handles.clone())));
            }
            Command::Shell => self.open_shell(),
            Command::Diff => {
                let diff = fetched::diff(&*self.selected_finding()?, &self.handles)?;
                self.navigation.push(Box::new(diff));
            }
            Command::Logs
            | Command::Json
            | Command::Specification
            | Command::Files
            | Command::Events
            | Command::Versions => {
                self.inspect(command);
            }
            Command::Acknowledge => return Some(Request::Acknowledge(self.latched_finding()?)),
            Command::Mute => return self.ask_to_mute(),
            Command::Note => self.ask_for_note(),
            Command::Freeze if matches!(self.time, TimeMode::Frozen { .. }) => self.go_live(),
            Command::Freeze if !is_offered => self.time.freeze(&self.shown),
            Command::Save => {
                let text = self.top().text(&view).join("\n");
                self.save("view", "txt", &text);
            }
            Command::Region(0) => self.scope = None,
            Command::Region(number) => {
                self.scope = view.observation.sites().nth(number - 1).map(|(_, site)| site.id.clone()).or(view.scope);
            }
            Command::Copy | Command::CopyCli => {
                let subject = self.top().subject()?;
                let text = if command == Command::CopyCli || matches!(subject.object, ObjectRef::Finding(_)) {
                    targets::cli_command(&subject, &view.observation)?
                } else {
                    targets::identifier(&subject).to_string()
                };
                self.notify(format!("copied: {text}"));
                return Some(Request::Copy(text));
            }
            _ => {
                let effect = self.top().perform(command)?;
                self.apply(effect);
            }
        }
        None
    }

    pub(super) fn ask(&mut self, question: Question) {
        self.overlay = Some(Overlay::Asking(question, Prompt::default()));
    }

    pub fn notify(&mut self, text: impl Into<String>) {
        self.overlay = Some(Overlay::Notice(text.into()));
    }

    pub fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::Open(target) => self.navigation.push(views::open(target, &self.handles, &self.shown)),
            Effect::Push(screen) => self.navigation.push(screen),
            Effect::Close => self.navigation.back(),
            Effect::CloseAndUnmark => {
                self.navigation.back();
                self.top().perform(Command::Unmark);
            }
            Effect::CloseWith(text) => {
                self.navigation.back();
                self.notify(text);
            }
            Effect::Notify(text) => self.notify(text),
        }
    }

    /// In the selected allocation, or in the newest one that runs of what is selected.
    fn open_shell(&mut self) {
        let (observation, subject) = (Arc::clone(&self.shown), self.top().subject());
        let all = subject.map(|own| targets::allocations(&targets::concrete(own, &observation), &observation));
        let mut choices =
            all.into_iter().flatten().filter_map(|(id, each)| Some(shells(observation.site(id)?.1, each)));
        match choices.find(|offers| !offers.is_empty()) {
            Some(offers) => self.navigation.push(Box::new(Actions::shortcut(offers, self.handles.clone()))),
            None => self.notify("no task of this is running, so there is none to open a shell in"),
        }
    }

    /// Opens another side of the selection.
    fn inspect(&mut self, command: Command) {
        let (observation, subject) = (Arc::clone(&self.shown), self.top().subject());
        let Some(target) = subject.map(|subject| targets::concrete(subject, &observation)) else {
            return if command == Command::Events {
                self.navigation.push(views::events("", &self.handles));
            } else {
                self.notify("nothing is selected");
            };
        };
        let (marked, handles) = (self.top().marked(), &self.handles);
        let open = |site: &SiteId, object| views::open(Target::new(site, object), handles, &observation);
        let screen: Result<Box<dyn Screen>, &str> = match command {
            Command::Logs => Logs::of(if marked.is_empty() { vec![target] } else { marked }, handles, &observation)
                .map(|logs| Box::new(logs) as _)
                .ok_or("there is no task or Nomad agent here that has a log"),
            Command::Json => Ok(Box::new(Document::new(target, handles, &observation))),
            Command::Specification => targets::job(&target, &observation)
                .map(|(site, job)| {
                    Box::new(Document::open(Target::new(&site, ObjectRef::Job(job)), true, handles, &observation)) as _
                })
                .ok_or("only a job has a specification"),
            Command::Files => {
                let newest = targets::allocations(&target, &observation).into_iter().next();
                newest
                    .map(|(site, each)| open(site, ObjectRef::Directory(each.id.clone(), "/".into())))
                    .ok_or("only an allocation has files")
            }
            Command::Versions => targets::job(&target, &observation)
                .map(|(site, job)| open(&site, ObjectRef::Versions(job, None)))
                .ok_or("only a job has versions"),
            _ if matches!(target.object, ObjectRef::Site | ObjectRef::Server(_)) => {
                Ok(views::events(&target.site.name, handles))
            }
            _ => Ok(views::events(targets::identifier(&target), handles)),
        };
        self.apply(screen.map_or_else(|why| Effect::Notify(why.into()), Effect::Push));
    }

    fn save_report(&mut self) {
        let audited = self.handles.runner.audit.as_ref().map(Audit::recent).transpose();
        let records = audited.iter().flatten().next().map_or(&[][..], |(records, _)| records);
        let mut text = markdown::report(Some(&with_actions(&self.shown, records)), None, &markdown::Scope::default());
        if audited.is_err() {
            text.push_str("\n\nThe audit log could not be read, so actions from other consoles are left out.");
        }
        self.save("report", "md", &text);
    }

    fn save(&mut self, name: &str, extension: &str, text: &str) {
        let now = (self.handles.runner.clock)();
        let outcome = self
            .handles
            .state_directory
            .as_ref()
            .map(|directory| store::save(directory, name, extension, now, &format!("{text}\n")));
        self.notify(match outcome {
            Some(Ok(path)) => format!("saved {}", path.display()),
            Some(Err(error)) => format!("not saved: {error}"),
            None => "not saved: there is no state directory; set XDG_STATE_HOME".into(),
        });
    }

    pub fn go_to(&mut self, typed: &str) -> Option<Request> {
        let observation = Arc::clone(&self.shown);
        let site =
            observation.sites().map(|(_, site)| &site.id).find(|id| id.name == typed || observation.label(id) == typed);
        let (verb, argument) = typed.split_once(' ').unwrap_or((typed, ""));
        match views::named(typed).next() {
            _ if typed.is_empty() => {}
            _ if matches!(typed, "q" | "q!" | "quit") => return Some(Request::Quit),
            _ if matches!(verb, "ns" | "namespace") => self.switch_namespace(argument.trim()),
            _ if verb == "at" => self.go_to_time(argument.trim()),
            _ if site.is_some() => self.scope = site.cloned(),
            Some(route) => self.navigation.open(route, &self.handles),
            None => {
                self.notify(format!("no view or region is named {typed:?}; {} lists the views", Command::Help.key()));
            }
        }
        None
    }

    /// On its own tab, so that `esc` leads to its peers. A name that fits several or none goes to the search.
    pub(super) fn open_target(&mut self, typed: &str) {
        match find_target(&self.shown, typed) {
            Ok((site, object)) => {
                let route = match object {
                    ObjectRef::Job(_) | ObjectRef::Allocation(_) => &views::jobs::ROUTE,
                    ObjectRef::Service(_) => &views::services::ROUTE,
                    ObjectRef::Node(_) | ObjectRef::ConsulNode(_) => &views::nodes::ROUTE,
                    ObjectRef::Server(_) => &views::servers::ROUTE,
                    _ => &views::overview::ROUTE,
                };
                self.navigation.open(route, &self.handles);
                self.apply(Effect::Open(Target { site, object }));
            }
            Err(why) => {
                self.navigation.push(views::jump(&self.handles));
                self.top().filter(typed);
                self.notify(why);
            }
        }
    }

    fn switch_namespace(&mut self, typed: &str) {
        let jobs = self.shown.sites().flat_map(|(_, site)| site.workload.jobs.iter());
        let known: BTreeSet<Text> = jobs.map(|job| job.key.namespace.clone()).collect();
        match known.iter().find(|name| name.starts_with(typed)) {
            _ if matches!(typed, "" | "*" | "all") => self.namespace = None,
            Some(name) => self.namespace = Some(name.clone()),
            None => self.notify(format!("no job is in a namespace {typed:?}; choose from {}", listed(&known, 8))),
        }
    }
}
