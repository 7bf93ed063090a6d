//! The screens, and the names by which `:` finds them.

mod actions;
pub mod allocations;
pub mod audit;
pub mod deployments;
mod details;
mod document;
pub mod evaluations;
pub mod events;
pub mod fetched;
mod findings;
mod incident;
pub mod jobs;
pub mod jump;
pub mod list;
pub mod log;
mod log_search;
mod logs;
pub mod moment;
pub mod muted;
pub mod nodes;
pub mod overview;
mod pager;
mod patterns;
mod preview;
pub mod regions;
pub mod route;
pub mod screen;
pub mod servers;
pub mod services;
pub mod timeline;
pub mod top;
pub mod unchecked;
pub mod unfolded;
mod values;
pub mod volumes;
mod why;

use route::Route;

pub use self::actions::state::Actions;
use self::details::Detail;
pub use self::document::Document;
use self::list::List;
pub use self::logs::Logs;
use self::pager::Pager;
pub use self::why::Why;
use super::commands::{BINDINGS, Binding};
use super::keymap::Keymap;
use crate::ui::prelude::*;

/// The views that `:` opens, in the order of the help. A prefix that several names share opens the first.
static ROUTES: &[&Route] = &[
    &overview::ROUTE,
    &servers::ROUTE,
    &nodes::ROUTE,
    &jobs::ROUTE,
    &allocations::ROUTE,
    &services::ROUTE,
    &deployments::ROUTE,
    &evaluations::ROUTE,
    &events::ROUTE,
    &timeline::ROUTE,
    &top::ROUTE,
    &volumes::ROUTE,
    &values::VARIABLES,
    &values::KEYS,
    &regions::ROUTE,
    &unchecked::ROUTE,
    &findings::ALL,
    &findings::SUSPECTED,
    &muted::ROUTE,
    &log::ROUTE,
    &audit::ROUTE,
    &unfolded::ROUTE,
];

/// The tabs, by their titles.
pub static TABS: [(&str, &Route); 6] = [
    ("Incidents", &overview::ROUTE),
    ("Jobs", &jobs::ROUTE),
    ("Services", &services::ROUTE),
    ("Nodes", &nodes::ROUTE),
    ("Servers", &servers::ROUTE),
    ("Timeline", &timeline::ROUTE),
];

/// The views that `typed` is the start of.
pub fn named(typed: &str) -> impl Iterator<Item = &'static Route> {
    let typed = typed.trim().to_lowercase();
    ROUTES
        .iter()
        .copied()
        .filter(move |route| route.aliases.iter().chain([&route.name]).any(|name| name.starts_with(&typed)))
}

pub fn jump(handles: &Handles) -> Box<dyn Screen> {
    Box::new(List::<jump::JumpRow>::new(handles))
}

pub fn events(filter: &str, handles: &Handles) -> Box<dyn Screen> {
    let mut events = List::<events::EventRow>::new(handles);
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

/// `here` are the keys of the screen that it is opened from.
pub fn help(here: &[Command]) -> Box<dyn Screen> {
    let row = |key: String, text: &str| (vec![Cell::text(key).toned(Tone::Accent), Cell::text(text)], None);
    let of_key = |binding: &Binding| row(binding.command.keys(), binding.help);
    let mut page = Page::titled("HELP");
    page.table("On this screen", &["", ""], here.iter().filter_map(|command| command.binding()).map(of_key));
    let custom = Keymap::installed().custom.iter().enumerate();
    page.table(
        "Your commands",
        &["", ""],
        custom.map(|(position, own)| row(Command::Custom(position).keys(), &own.name)),
    );
    for (task, bindings) in BINDINGS {
        page.table(task, &["", ""], bindings.iter().map(of_key));
    }
    page.table(
        "Views",
        &["", ""],
        ROUTES.iter().map(|route| row(format!("{}{}", Command::GoTo.key(), route.name), route.about)),
    );
    Box::new(Pager::of(page))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_keys_page_is_current() {
        let views: Vec<_> = ROUTES.iter().map(|route| format!("| `:{}` | {} |", route.name, route.about)).collect();
        let table = |(task, bindings): &(&str, &[Binding])| {
            let rows: Vec<_> = bindings
                .iter()
                .map(|binding| format!("| `{}` | {} | {} |\n", binding.command.keys(), binding.name, binding.help))
                .collect();
            format!("| Keys | Name | {task} |\n|---|---|---|\n{}", rows.concat())
        };
        let (views, keys) = (views.join("\n"), BINDINGS.iter().map(table).collect::<Vec<_>>().join("\n"));
        let generated = format!("## Views\n\n| View | Shows |\n|---|---|\n{views}\n\n## Keys\n\n{keys}");
        crate::testing::assert_generated("docs/dashboard.md", &generated);
    }
}
