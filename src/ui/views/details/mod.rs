//! The detail of one object, with links to all that it is joined to.

mod allocation;
mod finding;
mod job;
mod links;
mod node;
pub mod scene;
mod scheduling;
mod server;
mod service;
mod site;
mod vitals;

use ratatui::Frame;
use ratatui::layout::Rect;

use super::pager::Pager;
use crate::engine::Snapshot;
use crate::lookup::Vitals;
use crate::model::Object;
use crate::ui::commands::Command;
use crate::ui::handles::Links;
use crate::ui::view::{Target, View};
use crate::ui::views::details::scene::Scene;
use crate::ui::views::screen::Screen;
use crate::ui::widgets::page::Page;
use crate::ui::widgets::refresh::Refresh;

pub struct Detail {
    target: Target,
    pager: Pager,
    refresh: Refresh,
    monitor: vitals::Monitor,
}

impl Detail {
    pub fn new(target: Target, links: &Links) -> Self {
        Self { target, pager: Pager::default(), refresh: Refresh::default(), monitor: vitals::Monitor::new(links) }
    }
}

/// What an object's detail is titled.
pub fn name_of(target: &Target, snapshot: &Snapshot) -> String {
    build(target, snapshot, None).title
}

fn build(target: &Target, snapshot: &Snapshot, vitals: Option<&Vitals>) -> Page {
    let Some((cluster, site)) = snapshot.site(&target.site) else {
        return site::unreached(snapshot, &target.site.cluster);
    };
    let scene = Scene { snapshot, cluster, site, vitals };
    let page = match &target.object {
        Object::Site => Some(site::page(scene)),
        Object::Server(address) => Some(server::page(scene, address)),
        Object::Node(id) => node::page(scene, id),
        Object::Job(key) | Object::Versions(key, _) => job::page(scene, key),
        Object::Group(key, group) => job::group_page(scene, key, group),
        Object::Evaluation(id) => scheduling::evaluation(scene, id),
        Object::Deployment(id) => scheduling::deployment(scene, id),
        Object::Allocation(id) | Object::Folder(id, _) | Object::File(id, _) => allocation::page(scene, id),
        Object::Service(key) => Some(service::page(scene, key)),
        Object::Finding(id) => finding::page(scene, id),
    };
    page.unwrap_or_else(|| {
        let mut page = scene.page("DETAIL", "");
        page.fact(
            "Gone",
            match target.object {
                Object::Finding(_) => "This finding has cleared.",
                Object::Evaluation(_) => "This evaluation has finished. y shows it.",
                _ => "Nomad no longer lists this.",
            },
        );
        page
    })
}

impl Screen for Detail {
    fn refresh(&mut self, view: &View) {
        let vitals = self.monitor.follow(&self.target, view);
        if let Some(page) = self.refresh.when_due(view, || build(&self.target, &view.snapshot, vitals.as_ref())) {
            self.pager.replace(page);
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        self.pager.draw(frame, area, view);
    }

    fn commands(&self) -> &'static [Command] {
        use Command::{Actions, Copy, Events, Files, GoTo, Help, Json, Logs, Open, Versions};

        match self.target.object {
            Object::Allocation(_) => &[Open, Actions, Logs, Files, Json, Events, Versions, Copy, GoTo, Help],
            Object::Job(_) | Object::Group(..) | Object::Deployment(_) => {
                &[Open, Actions, Logs, Versions, Json, Events, Copy, GoTo, Help]
            }
            _ => &[Open, Actions, Logs, Json, Events, Copy, GoTo, Help],
        }
    }

    fn click(&mut self, row: u16) -> bool {
        self.pager.click(row)
    }

    fn text(&self, view: &View) -> Vec<String> {
        self.pager.text(view)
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
