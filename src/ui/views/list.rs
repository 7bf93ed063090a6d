//! The views that are one table. Each file says what a row is and which columns it has.

use super::preview::Preview;
use crate::ui::prelude::*;
use crate::ui::widgets::table::Table;
use crate::ui::widgets::usage;
use crate::ui::widgets::{split_right, split_top};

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

/// The share of the height that a picture may take above its table, and of the width for the preview.
const PICTURE_PERCENT: usize = 45;
const PREVIEW_PERCENT: u16 = 42;

pub struct List<R: Row> {
    table: Table<R>,
    preview: Preview,
    picture: Vec<Line<'static>>,
    drawing: Derived<Canvas, Vec<Line<'static>>>,
    /// The picture takes all but a few rows of the table.
    is_picture_large: bool,
    /// Otherwise more room would change nothing.
    does_picture_fill_its_room: bool,
}

impl<R: Row> List<R> {
    pub fn new(handles: &Handles) -> Self {
        Self {
            table: Table::default(),
            preview: Preview::new(handles),
            picture: Vec::new(),
            drawing: Derived::default(),
            is_picture_large: false,
            does_picture_fill_its_room: false,
        }
    }

    /// Takes its rows from the top, and returns what is left.
    fn draw_picture(&mut self, frame: &mut Frame, area: Rect, view: &View) -> Rect {
        let Some(Picture { title, legend, marks_selection, draw }) = R::PICTURE else { return area };
        let (all, frame_rows) = (usize::from(area.height), panel_rows(frame));
        let rows = if self.is_picture_large { all.saturating_sub(frame_rows + 2) } else { all * PICTURE_PERCENT / 100 };
        let canvas = Canvas {
            width: area.width.saturating_sub(panel_columns(frame) + 2).into(),
            height: rows.saturating_sub(frame_rows),
            target: self.selection().filter(|_| marks_selection),
            time: self.time().filter(|_| marks_selection),
        };
        let height = canvas.height;
        if let Some(picture) = self.drawing.update(view, canvas, draw) {
            self.picture = picture;
        }
        self.does_picture_fill_its_room = self.picture.len() >= height.max(1);
        if self.picture.is_empty() || height == 0 {
            return area;
        }
        let (own, rest) = split_top(area, self.picture.len().min(height) + frame_rows);
        let legend = if self.picture.len() > height {
            format!("↓ more with {}  {legend}", Command::Enlarge.key())
        } else {
            legend.into()
        };
        let body = panel(frame, own, title, Tone::Accent, &legend).inner(Margin::new(1, 0));
        lines(frame, body, self.picture.iter().cloned());
        rest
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
        self.table.refresh(view);
    }

    fn wait_for_rows(&mut self, view: &View) {
        self.table.wait_for_rows(view);
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        let (mut area, is_previewed) = (area, area.width >= R::PREVIEW_FROM && self.table.len() > 0);
        if is_previewed {
            let (left, right) = split_right(area, PREVIEW_PERCENT);
            self.preview.draw(frame, right, view, self.selection(), self.time());
            area = left;
        } else {
            self.preview.close();
        }
        let area = self.draw_picture(frame, area, view);
        let mut body = panel(frame, area, R::TITLE, Tone::Accent, &self.table.count());
        if let Some(caveat) =
            caveat(view).or_else(|| R::caveat(view)).or_else(|| usage::caveat(view, &self.table.measured()))
        {
            let (first, rest) = split_top(body, 1);
            frame.render_widget(Line::styled(fit(&format!(" ! {caveat}"), body.width.into()), Tone::Caution), first);
            body = rest;
        }
        if self.table.len() > 0 {
            return self.table.draw(frame, body, view, true);
        }
        let text = match (self.table.is_filtered(), &view.scope) {
            _ if self.table.is_loading() || !view.observation.synced => " Reading…",
            (true, _) => " Nothing matches. esc clears the filter.",
            _ if caveat(view).is_some() => " Nothing has been read. The Incidents tab says why.",
            (false, Some(_)) => " Nothing to show in this region. 0 shows all regions.",
            (false, None) => " Nothing to show.",
        };
        lines(frame, body, [Line::default(), Line::styled(text, Tone::Faint)]);
    }

    fn hide(&mut self) {
        self.preview.close();
    }

    fn name(&self) -> String {
        R::TITLE.to_lowercase()
    }

    fn commands(&self) -> &'static [Command] {
        use Command::{
            Actions, Copy, Enlarge, Filter, GoTo, Help, Json, Jump, Logs, Mark, NextTab, Open, Region, Sort, Why,
        };
        let all =
            &[Open, Actions, Why, Logs, Filter, NextTab, Jump, GoTo, Sort, Json, Region(1), Mark, Copy, Help, Enlarge];
        &all[..all.len() - usize::from(!self.does_picture_fill_its_room && !self.is_picture_large)]
    }

    fn perform(&mut self, command: Command) -> Option<Effect> {
        self.is_picture_large ^= command == Command::Switch;
        self.table.perform(command);
        self.selection().filter(|_| command == Command::Open).map(Effect::Open)
    }

    fn interest(&self, view: &View) -> Interest {
        let mut interest = self.preview.interest(view);
        interest.reads.extend(R::reads(view).into_iter().chain(usage::reads(view, self.table.measured())));
        interest
    }

    fn filter(&mut self, words: &str) -> bool {
        self.table.filter(words)
    }

    fn click(&mut self, at: Position) -> bool {
        self.table.click(at)
    }

    fn text(&self, view: &View) -> Vec<String> {
        caveat(view).into_iter().chain(self.table.text(view)).collect()
    }
    fn time(&self) -> Option<Time> {
        self.table.selected()?.time()
    }
    fn marked(&self) -> Vec<Target> {
        self.table.marked()
    }

    fn on_screen(&self) -> Vec<Target> {
        self.table.visible().map(Row::target).collect()
    }

    fn selection(&self) -> Option<Target> {
        self.table.selected().map(Row::target)
    }
}

/// A view that is a table of `R`.
pub const fn list_route<R: Row>(name: &'static str, aliases: &'static [&'static str], about: &'static str) -> Route {
    Route { name, aliases, about, open: |handles| Box::new(List::<R>::new(handles)) }
}
