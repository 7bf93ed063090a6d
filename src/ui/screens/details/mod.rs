//! The detail of one object, with links to all that it is joined to.

mod allocation;
mod finding;
mod job;
mod links;
mod node;
mod server;
mod service;
mod site;

use ratatui::Frame;
use ratatui::layout::Rect;

use super::Screen;
use super::pager::Pager;
use crate::engine::Snapshot;
use crate::model::Object;
use crate::state::{Cluster, Currency, Site};
use crate::ui::commands::Command;
use crate::ui::theme::Tone;
use crate::ui::widgets::page::Page;
use crate::ui::widgets::refresh::Refresh;
use crate::ui::{Target, View};

/// Where an object is.
#[derive(Clone, Copy)]
struct Scene<'a> {
    snapshot: &'a Snapshot,
    cluster: &'a Cluster,
    site: &'a Site,
}

impl Scene<'_> {
    fn page(&self, kind: &str, name: impl std::fmt::Display) -> Page {
        let mut page = Page::titled(format!("{kind} {name} in {}", self.snapshot.label(&self.site.id)));
        let currency = self.site.currency(self.snapshot.now);
        if !matches!(currency, Currency::Live | Currency::Polled) {
            page.toned("Data", currency, Tone::Caution);
        }
        page
    }

    fn target(&self, object: Object) -> Target {
        Target::new(&self.site.id, object)
    }
}

pub struct Detail {
    target: Target,
    pager: Pager,
    refresh: Refresh,
}

impl Detail {
    pub(in crate::ui) fn new(target: Target) -> Self {
        Self { target, pager: Pager::default(), refresh: Refresh::default() }
    }
}

/// What an object's detail is titled.
pub(in crate::ui) fn name_of(target: &Target, snapshot: &Snapshot) -> String {
    build(target, snapshot).title
}

fn build(target: &Target, snapshot: &Snapshot) -> Page {
    let Some((cluster, site)) = snapshot.site(&target.site) else {
        return site::unreached(snapshot, &target.site.cluster);
    };
    let scene = Scene { snapshot, cluster, site };
    let page = match &target.object {
        Object::Site => Some(site::page(scene)),
        Object::Server(address) => Some(server::page(scene, address)),
        Object::Node(id) => node::page(scene, id),
        Object::Job(key) => job::page(scene, key),
        Object::Allocation(id) => allocation::page(scene, id),
        Object::Service(key) => Some(service::page(scene, key)),
        Object::Finding(id) => finding::page(scene, id),
    };
    page.unwrap_or_else(|| {
        let mut page = scene.page("DETAIL", "");
        let is_finding = matches!(target.object, Object::Finding(_));
        page.fact("Gone", if is_finding { "This finding has cleared." } else { "Nomad no longer lists this." });
        page
    })
}

impl Screen for Detail {
    fn refresh(&mut self, view: &View) {
        if let Some(page) = self.refresh.when_due(view, || build(&self.target, &view.snapshot)) {
            self.pager.replace(page);
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        self.pager.draw(frame, area, view);
    }

    fn commands(&self) -> &'static [Command] {
        &[Command::Open, Command::Actions, Command::GoTo, Command::Copy, Command::Help]
    }

    fn perform(&mut self, command: Command) {
        self.pager.perform(command);
    }

    fn selection(&self) -> Option<Target> {
        self.pager.selection()
    }

    fn subject(&self) -> Option<Target> {
        Some(self.target.clone())
    }
}
