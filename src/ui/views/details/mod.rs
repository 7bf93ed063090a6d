//! The detail of one object, with links to all that it is joined to.

mod allocation;
mod checks;
mod consul_node;
pub mod context;
mod finding;
mod job;
mod links;
mod log_tail;
mod node;
mod scheduling;
mod server;
mod service;
mod site;
mod usage;
mod value;

pub use self::checks::Monitor;
pub use self::log_tail::{Lines, LogTail};
use self::value::{ShownValues, Values};
use super::pager::Pager;
use crate::ui::prelude::*;
use crate::ui::views::details::context::PageContext;

pub struct Detail {
    target: Target,
    pager: Pager,
    building: Derived<(Target, ShownValues), Page>,
    monitor: Monitor,
    values: Values,
    handles: Handles,
}

impl Detail {
    pub fn new(target: Target, handles: &Handles) -> Self {
        Self {
            target,
            pager: Pager::of(Page::titled("DETAIL")),
            building: Derived::default(),
            monitor: Monitor::new(handles),
            values: Values::default(),
            handles: handles.clone(),
        }
    }
}

/// What an object's detail is titled.
pub fn name_of(target: &Target, observation: &Observation) -> String {
    build(target, observation, None).title
}

pub fn build(target: &Target, observation: &Observation, checks: Option<&Checks>) -> Page {
    let Some((cluster, site)) = observation.site(&target.site) else {
        return site::unreached(observation, &target.site.cluster);
    };
    let context = PageContext { observation, cluster, site, checks };
    let page = match &target.object {
        ObjectRef::Site => Some(site::page(context)),
        ObjectRef::Server(address) => Some(server::page(context, address)),
        ObjectRef::Node(id) => node::page(context, id),
        ObjectRef::ConsulNode(name) => consul_node::page(context, name),
        ObjectRef::Job(key) | ObjectRef::Versions(key, _) => job::page(context, key),
        ObjectRef::Group(key, group) => job::group_page(context, key, group),
        ObjectRef::Evaluation(id) => scheduling::evaluation(context, id),
        ObjectRef::Deployment(id) => scheduling::deployment(context, id),
        ObjectRef::Allocation(id)
        | ObjectRef::Directory(id, _)
        | ObjectRef::File(id, _)
        | ObjectRef::MissingRegistration { allocation: id, .. } => allocation::page(context, id),
        ObjectRef::Service(key) => Some(service::page(context, key)),
        ObjectRef::Registration(entry) => Some(service::page(context, &entry.service)),
        ObjectRef::Finding(id) => finding::page(context, id),
        ObjectRef::Variable(_) | ObjectRef::ConsulKey(_) => Some(value::page(context, &target.object)),
    };
    page.unwrap_or_else(|| {
        let mut page = context.page("DETAIL", "");
        let finished = format!("This evaluation has finished. {} shows it.", Command::Json.key());
        page.fact(
            "Gone",
            match target.object {
                ObjectRef::Finding(_) => "This finding has cleared.",
                ObjectRef::Evaluation(_) => &finished,
                ObjectRef::ConsulNode(_) => "Consul no longer lists this node.",
                _ => "Nomad no longer lists this.",
            },
        );
        page
    })
}

impl Screen for Detail {
    fn refresh(&mut self, view: &View) {
        let checks = self.monitor.follow(&self.target, view);
        let values = self.values.follow(&self.target, &self.handles, view);
        let with_values = move |view: &View, (target, values): &(Target, ShownValues)| {
            let mut page = build(target, &view.observation, checks.as_ref());
            values.add_to(&mut page);
            page
        };
        if let Some(page) = self.building.update(view, (self.target.clone(), values), with_values) {
            self.pager.replace(page);
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        self.pager.draw(frame, area, view);
    }

    fn hide(&mut self) {
        self.monitor.stop();
        self.values = Values::default();
    }

    fn name(&self) -> String {
        self.pager.name()
    }

    fn commands(&self) -> &'static [Command] {
        use Command::{
            Actions, Copy, Events, Files, GoTo, Help, Json, Logs, Open, Reveal, Shell, Specification, Versions, Why,
        };

        match self.target.object {
            ObjectRef::Allocation(_) => {
                &[Open, Why, Actions, Logs, Shell, Files, Json, Events, Versions, Copy, GoTo, Help]
            }
            ObjectRef::Variable(_) | ObjectRef::ConsulKey(_) => &[Reveal, Actions, Open, Why, Copy, GoTo, Help],
            ObjectRef::Job(_) | ObjectRef::Group(..) | ObjectRef::Deployment(_) => {
                &[Open, Why, Actions, Logs, Shell, Specification, Versions, Json, Events, Copy, GoTo, Help]
            }
            _ => &[Open, Why, Actions, Logs, Json, Events, Copy, GoTo, Help],
        }
    }

    fn click(&mut self, at: Position) -> bool {
        self.pager.click(at)
    }

    fn text(&self, view: &View) -> Vec<String> {
        self.pager.text(view)
    }

    fn perform(&mut self, command: Command) -> Option<Effect> {
        if command == Command::Reveal {
            self.values.toggle_mask();
        }
        self.pager.perform(command)
    }

    fn selection(&self) -> Option<Target> {
        self.pager.selection()
    }

    fn interest(&self, view: &View) -> Interest {
        let allocations = self.pager.visible_links().filter(|link| matches!(link.object, ObjectRef::Allocation(_)));
        Interest::in_reads(crate::ui::widgets::usage::reads(
            view,
            std::iter::once(&self.target).chain(allocations).cloned(),
        ))
    }

    fn subject(&self) -> Option<Target> {
        Some(self.target.clone())
    }
}
