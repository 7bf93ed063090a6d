//! The views that are one table. Each file says what a row is and which columns it has.

use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::route::Route;
use super::screen::Effect;
use crate::model::{SiteId, Text, Time, listed};
use crate::state::{Freshness, Site};
use crate::ui::commands::Command;
use crate::ui::view::{Target, View};
use crate::ui::views::screen::Screen;
use crate::ui::widgets::rows::Row;
use crate::ui::widgets::table::Table;
use crate::ui::widgets::theme::Tone;
use crate::ui::widgets::{fit, lines, section, split_top};

/// The site that a row is in, shared among its rows.
pub struct Origin {
    pub id: SiteId,
    pub label: Text,
}

impl Origin {
    /// One row for each of the objects that every site in view has.
    pub fn rows<'a, T, R>(
        view: &'a View,
        objects: impl Fn(&'a Site) -> Vec<T>,
        row: impl Fn(Arc<Self>, T) -> R,
    ) -> Vec<R> {
        let mut rows = Vec::new();
        for (_, site) in view.sites() {
            let origin = Self::of(site, view);
            rows.extend(objects(site).into_iter().map(|object| row(Arc::clone(&origin), object)));
        }
        rows
    }
    pub fn of(site: &Site, view: &View) -> Arc<Self> {
        Arc::new(Self { id: site.id.clone(), label: view.observation.label(&site.id).into() })
    }
}

pub struct List<R>(Table<R>);

impl<R> Default for List<R> {
    fn default() -> Self {
        Self(Table::default())
    }
}

/// Names the sites whose rows are old or absent, so that no table passes for current.
pub fn caveat(view: &View) -> Option<String> {
    let all_freshness = view.sites().map(|(_, site)| (site, site.freshness(view.observation.now)));
    let behind = all_freshness.filter(|(_, freshness)| !matches!(freshness, Freshness::Live | Freshness::Polled));
    let unreached = view
        .not_checked()
        .filter(|unchecked| unchecked.site.is_none())
        .map(|unchecked| view.observation.describe(unchecked));
    let all =
        behind.map(|(site, freshness)| format!("{}: {freshness}", view.observation.label(&site.id))).chain(unreached);
    Some(listed(all, 4)).filter(|text| !text.is_empty())
}

impl<R: Row> Screen for List<R> {
    fn refresh(&mut self, view: &View) {
        self.0.refresh(view);
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        let mut body = section(frame, area, R::TITLE, Tone::Accent, &self.0.count());
        if let Some(caveat) = caveat(view) {
            let (first, rest) = split_top(body, 1);
            frame.render_widget(Line::styled(fit(&format!(" ! {caveat}"), area.width.into()), Tone::Caution), first);
            body = rest;
        }
        if self.0.len() > 0 {
            return self.0.draw(frame, body, view, true);
        }
        let text = match (self.0.is_filtered(), &view.scope) {
            (true, _) => " Nothing matches. esc clears the filter.",
            (false, Some(_)) => " Nothing to show in this region. 0 shows all regions.",
            (false, None) => " Nothing to show.",
        };
        lines(frame, body, [Line::default(), Line::styled(text, Tone::Faint)]);
    }

    fn commands(&self) -> &'static [Command] {
        &[
            Command::Open,
            Command::Actions,
            Command::Why,
            Command::Logs,
            Command::Filter,
            Command::GoTo,
            Command::Json,
            Command::Sort,
            Command::Region(1),
            Command::Mark,
            Command::Copy,
            Command::Help,
        ]
    }

    fn perform(&mut self, command: Command) -> Option<Effect> {
        self.0.perform(command);
        self.selection().filter(|_| command == Command::Open).map(Effect::Open)
    }

    fn filter(&mut self, words: &str) -> bool {
        self.0.filter(words)
    }

    fn click(&mut self, row: u16) -> bool {
        self.0.click(row)
    }

    fn text(&self, view: &View) -> Vec<String> {
        caveat(view).into_iter().chain(self.0.text(view)).collect()
    }
    fn time(&self) -> Option<Time> {
        self.0.selected()?.time()
    }
    fn marked(&self) -> Vec<Target> {
        self.0.marked()
    }

    fn on_screen(&self) -> Vec<Target> {
        self.0.visible().map(Row::target).collect()
    }

    fn selection(&self) -> Option<Target> {
        self.0.selected().map(Row::target)
    }
}

/// A view that is a table of `R`.
pub const fn list_route<R: Row>(name: &'static str, aliases: &'static [&'static str], about: &'static str) -> Route {
    Route { name, aliases, about, open: |_| Box::new(List::<R>::default()) }
}
