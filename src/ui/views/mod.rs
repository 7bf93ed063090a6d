//! The screens, and the names by which `:` finds them.

mod actions;
pub mod allocations;
mod audit;
pub mod deployments;
mod details;
mod document;
pub mod events;
pub mod fetched;
pub mod jobs;
pub mod jump;
pub mod list;
mod log;
mod logs;
pub mod muted;
pub mod nodes;
mod overview;
mod pager;
pub mod regions;
pub mod screen;
pub mod servers;
pub mod services;
pub mod timeline;
pub mod unchecked;

pub use self::actions::state::Actions;
use self::details::Detail;
pub use self::document::Document;
use self::list::List;
pub use self::logs::Logs;
pub use self::overview::Overview;
use self::pager::Pager;
use super::commands::BINDINGS;
use super::widgets::cell::Cell;
use super::widgets::page::Page;
use super::widgets::rows::Row;
use super::widgets::theme::Tone;
use crate::engine::Observation;
use crate::model::ObjectRef;
use crate::ui::handles::Handles;
use crate::ui::view::Target;
use crate::ui::views::screen::Screen;

pub struct Route {
    pub name: &'static str,
    aliases: &'static [&'static str],
    about: &'static str,
    /// `None` for the first screen, which is always at the bottom of the stack.
    pub open: fn(&Handles) -> Option<Box<dyn Screen>>,
}

const fn list<R: Row>(name: &'static str, aliases: &'static [&'static str], about: &'static str) -> Route {
    Route { name, aliases, about, open: |_| Some(Box::new(List::<R>::default())) }
}

static ROUTES: &[Route] = &[
    Route { name: "overview", aliases: &["findings", "home"], about: "What is wrong, where, and why", open: |_| None },
    list::<servers::ServerRow>("servers", &["raft"], "Leaders, voters, terms and lag"),
    list::<nodes::NodeRow>("nodes", &["clients"], "Client nodes"),
    list::<jobs::JobRow>("jobs", &[], "Jobs, running beside wanted"),
    list::<allocations::AllocationRow>("allocations", &["allocs"], "Allocations"),
    list::<services::ServiceRow>("services", &["svc"], "Services, expected beside registered"),
    list::<deployments::DeploymentRow>("deployments", &[], "Deployments and their progress"),
    list::<deployments::EvaluationRow>("evaluations", &[], "Evaluations that wait, failed or left something unplaced"),
    list::<events::EventRow>("events", &[], "Nomad's event stream; the last 2,000 of each region"),
    list::<timeline::TimelineRow>("timeline", &[], "What happened when, in UTC"),
    list::<regions::SiteRow>("regions", &["datacenters", "dc"], "Each region's sources and their age"),
    list::<unchecked::NotCheckedRow>("unchecked", &["gaps"], "All that is not checked, and why"),
    list::<overview::FindingRow<true>>("suspected", &[], "Findings that are still within their grace"),
    list::<muted::MutedRow>("muted", &[], "Muted findings; m ends a mute"),
    Route { name: "log", aliases: &[], about: "The console's own log", open: |_| Some(Box::new(log::Log::default())) },
    Route {
        name: "audit",
        aliases: &[],
        about: "Every action, and its outcome",
        open: |handles| Some(Box::new(Pager::of(audit::page(handles)))),
    },
];

/// The views that `typed` is the start of.
pub fn named(typed: &str) -> impl Iterator<Item = &'static Route> {
    let typed = typed.trim().to_lowercase();
    ROUTES.iter().filter(move |route| route.aliases.iter().chain([&route.name]).any(|name| name.starts_with(&typed)))
}

pub fn jump() -> Box<dyn Screen> {
    Box::new(List::<jump::JumpRow>::default())
}

pub fn events(filter: &str) -> Box<dyn Screen> {
    let mut events = List::<events::EventRow>::default();
    events.filter(filter);
    Box::new(events)
}

/// The screen that shows an object.
pub fn open(target: Target, handles: &Handles, observation: &Observation) -> Box<dyn Screen> {
    match &target.object {
        ObjectRef::Directory(allocation, path) => Box::new(fetched::directory(&target.site, allocation, path, handles)),
        ObjectRef::Versions(job, pair) => Box::new(fetched::versions(&target.site, job, *pair, handles)),
        ObjectRef::File(..) => Box::new(Document::new(target, handles, observation)),
        _ => Box::new(Detail::new(target, handles)),
    }
}
pub fn help() -> Box<dyn Screen> {
    let row = |key: String, text: &str| (vec![Cell::text(key).toned(Tone::Accent), Cell::text(text)], None);
    let mut page = Page::titled("HELP");
    page.table("Views", &["", ""], ROUTES.iter().map(|route| row(format!(":{}", route.name), route.about)));
    page.table("Keys", &["", ""], BINDINGS.iter().map(|binding| row(binding.keys.into(), binding.help)));
    Box::new(Pager::of(page))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_keys_page_is_current() {
        let views: Vec<_> = ROUTES.iter().map(|route| format!("| `:{}` | {} |", route.name, route.about)).collect();
        let keys: Vec<_> =
            BINDINGS.iter().map(|binding| format!("| `{}` | {} |", binding.keys, binding.help)).collect();
        let (views, keys) = (views.join("\n"), keys.join("\n"));
        let generated = format!(
            "## Views\n\n| View | Shows |\n|---|---|\n{views}\n\n## Keys\n\n| Key | Does |\n|---|---|\n{keys}\n"
        );
        crate::testing::assert_generated("docs/dashboard.md", &generated);
    }
}
