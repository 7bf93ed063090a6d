//! The one table: filtered, sorted, and with a selection that stays on its object while rows move.

use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::cell::Cell;
use super::grid::{Grid, Heading, fit_spans, selectable};
use super::lines;
use super::refresh::Refresh;
use super::rows::{Column, Row, Rows};
use crate::engine::Observation;
use crate::ui::commands::Command;
use crate::ui::view::{LARGE, Target, View, ViewFilter};

/// A large table is rebuilt on another thread, and less often, so that no key waits for it.
const LARGE_REBUILD_EVERY: Duration = Duration::from_secs(2);

pub struct Table<R> {
    rows: Rows<R>,
    /// Positions in `rows` that pass the filter, in the order shown.
    shown: Vec<usize>,
    refresh: Refresh,
    rebuilding: Option<Receiver<Rows<R>>>,
    /// When the last rebuild began, with which filter and order, and from which observation.
    rebuilt: Option<(Instant, ViewFilter, Weak<Observation>)>,
    /// Where the rows are drawn, and how many lines each takes.
    body: Rect,
    row_height: u16,
    filter: String,
    sort: Option<usize>,
    reversed: bool,
    /// A position in `shown`.
    cursor: usize,
    /// Once the user has moved the cursor, it follows its row.
    steered: bool,
    top: usize,
    page: usize,
    marks: Vec<Target>,
}

impl<R> Default for Table<R> {
    fn default() -> Self {
        let (rows, shown, refresh, rebuilding, rebuilt, filter, sort, reversed, marks) = Default::default();
        let (cursor, steered, top, page) = (0, false, 0, 1);
        Self {
            rows,
            shown,
            refresh,
            rebuilding,
            rebuilt,
            filter,
            sort,
            reversed,
            cursor,
            steered,
            top,
            page,
            marks,
            body: Rect::default(),
            row_height: 1,
        }
    }
}

impl<R: Row> Table<R> {
    pub fn len(&self) -> usize {
        self.shown.len()
    }

    fn in_order(&self) -> impl Iterator<Item = &R> {
        self.shown.iter().filter_map(|position| self.rows.get(*position))
    }

    pub fn selected(&self) -> Option<&R> {
        self.rows.get(*self.shown.get(self.cursor)?)
    }

    pub fn visible(&self) -> impl Iterator<Item = &R> {
        self.shown.iter().skip(self.top).take(self.page).filter_map(|position| self.rows.get(*position))
    }

    /// In the order of marking. A row that has gone, or that the filter hides, does not count.
    pub fn marked(&self) -> Vec<Target> {
        self.marks.iter().filter(|mark| self.in_order().any(|row| row.target() == **mark)).cloned().collect()
    }

    pub fn is_loading(&self) -> bool {
        self.rows.len() == 0 && self.rebuilding.is_some()
    }

    pub fn is_filtered(&self) -> bool {
        !self.filter.is_empty()
    }

    /// `12`, or `3 of 12 /web`.
    pub fn count(&self) -> String {
        let filter =
            if self.is_filtered() { format!(" of {} /{}", self.rows.len(), self.filter) } else { String::new() };
        format!("{}{filter}{}", self.len(), if self.rows.sort == self.sort { "" } else { " sorting…" })
    }

    /// Returns whether that changed anything.
    pub fn filter(&mut self, words: &str) -> bool {
        let changed = self.filter != words;
        if changed {
            (self.filter, self.steered) = (words.to_owned(), false);
            self.arrange(None);
        }
        changed
    }

    pub fn perform(&mut self, command: Command) {
        match command {
            Command::Move(motion) => {
                (self.cursor, self.steered) =
                    (motion.apply(self.cursor, self.page, self.len().saturating_sub(1)), true);
            }
            Command::Sort => {
                self.sort = Some(self.sort.map_or(0, |column| column + 1)).filter(|next| *next < R::COLUMNS.len());
                (self.refresh, self.steered) = (Refresh::default(), false);
            }
            Command::Reverse => {
                (self.reversed, self.steered) = (!self.reversed, false);
                self.arrange(None);
            }
            Command::Mark => {
                let Some(target) = self.selected().map(Row::target) else { return };
                match self.marks.iter().position(|mark| *mark == target) {
                    Some(position) => drop(self.marks.remove(position)),
                    None => self.marks.push(target),
                }
            }
            _ => {}
        }
    }

    /// Selects the row that is drawn there. Returns whether it was selected already.
    pub fn click(&mut self, at: Position) -> bool {
        let offset = self.body.contains(at).then(|| usize::from((at.y - self.body.y) / self.row_height));
        let Some(position) = offset.map(|offset| self.top + offset).filter(|position| *position < self.len()) else {
            return false;
        };
        self.steered = true;
        std::mem::replace(&mut self.cursor, position) == position
    }

    /// Every row that passes the filter, with tabs between its columns.
    pub fn text(&self, view: &View) -> Vec<String> {
        let headings = R::COLUMNS.iter().map(|column| column.heading.title.trim()).collect::<Vec<_>>().join("\t");
        let line = |row: &R| {
            let cells = R::COLUMNS
                .iter()
                .map(|column| (column.cell)(row, &view.observation).show(view.observation.now).into_owned());
            cells.collect::<Vec<_>>().join("\t")
        };
        std::iter::once(headings).chain(self.in_order().map(line)).collect()
    }
    pub fn refresh(&mut self, view: &View) {
        if let Some(rows) = self.rebuilding.as_ref().and_then(|rebuilding| rebuilding.try_recv().ok()) {
            self.rebuilding = None;
            let old = self.adopt(rows);
            std::thread::spawn(move || drop(old));
        }
        let sort = self.sort;
        let same_view = self.rebuilt.as_ref().filter(|(_, filter, _)| *filter == view.filter());
        let is_large =
            if R::IS_NEEDED_AT_ONCE { self.rows.len() > LARGE && same_view.is_some() } else { view.is_large() };
        if is_large {
            // A paused replay draws no further frame, so there the rebuild cannot be put off.
            let may_wait = same_view.is_some_and(|(at, _, built_from)| {
                built_from.ptr_eq(&Arc::downgrade(&view.observation))
                    || (!view.is_past && at.elapsed() < LARGE_REBUILD_EVERY)
            });
            if self.rebuilding.is_some() || (self.rows.sort == sort && may_wait) {
                return;
            }
            let ((sender, receiver), view) = (channel(), view.clone());
            self.rebuilding = Some(receiver);
            std::thread::spawn(move || {
                let _ = sender.send(Rows::prepare(&view, sort));
                view.redraw.notify_one();
            });
        } else {
            let Some(rows) = self.refresh.when_due(view, || Rows::prepare(view, sort)) else { return };
            self.rebuilding = None;
            self.adopt(rows);
        }
        self.rebuilt = Some((Instant::now(), view.filter(), Arc::downgrade(&view.observation)));
    }

    /// Returns the rows that it had.
    fn adopt(&mut self, rows: Rows<R>) -> Rows<R> {
        let selected = self.shown.get(self.cursor).copied().filter(|_| self.steered);
        let old = std::mem::replace(&mut self.rows, rows);
        self.arrange(selected.and_then(|position| old.get(position)));
        old
    }

    fn arrange(&mut self, followed: Option<&R>) {
        self.shown = self.rows.matching(&self.filter);
        if self.reversed {
            self.shown.reverse();
        }
        let found = match followed {
            Some(old) => self.in_order().position(|row| row.is(old)),
            None => Some(R::initial_selection(self.in_order())),
        };
        self.cursor = found.unwrap_or(self.cursor).min(self.len().saturating_sub(1));
    }

    fn scroll_into(&mut self, body: Rect, row_height: u16) {
        (self.body, self.row_height, self.page) = (body, row_height, usize::from(body.height / row_height).max(1));
        self.top = self
            .top
            .min(self.len().saturating_sub(self.page))
            .clamp((self.cursor + 1).saturating_sub(self.page), self.cursor);
    }

    fn with_mark(&self, row: &R, mut line: Line<'static>) -> Line<'static> {
        if let Some(sign) = line.spans.first_mut().filter(|_| self.marks.contains(&row.target())) {
            sign.content = "●".into();
        }
        line
    }

    /// For a narrow pane, in which columns would cut what matters.
    pub fn draw_two_lines_each(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        lines_of: impl Fn(&R) -> [Vec<Span<'static>>; 2],
    ) {
        self.scroll_into(area, 2);
        let width = usize::from(area.width);
        let body = self.visible().enumerate().flat_map(|(offset, row)| {
            let [first, mut second] = lines_of(row).map(|spans| {
                selectable(fit_spans(spans, width.saturating_sub(2)).into(), width, self.top + offset == self.cursor)
            });
            second.spans.iter_mut().take(1).for_each(|sign| sign.content = " ".into());
            [self.with_mark(row, first), second]
        });
        lines(frame, area, body);
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View, with_header: bool) {
        self.scroll_into(super::split_top(area, with_header.into()).1, 1);
        let cells = |row: &R| R::COLUMNS.iter().map(|column| (column.cell)(row, &view.observation)).collect();
        let rows: Vec<Vec<Cell>> = self.visible().map(cells).collect();
        let arrow = if self.reversed { "↓" } else { "↑" };
        let sorted =
            self.sort.and_then(|sort| R::COLUMNS.get(sort)).map(|column| format!("{}{arrow}", column.heading.title));
        let heading = |(position, column): (usize, &Column<R>)| match &sorted {
            Some(title) if self.sort == Some(position) => Heading { title, spare: 0 },
            _ => Heading { title: if with_header { column.heading.title } else { "" }, ..column.heading },
        };
        let headings: Vec<_> = R::COLUMNS.iter().enumerate().map(heading).collect();
        let grid = Grid::new(&headings, &rows, area.width, view.observation.now);
        let body = rows
            .iter()
            .zip(self.visible())
            .enumerate()
            .map(|(offset, (cells, row))| self.with_mark(row, grid.row(cells, self.top + offset == self.cursor)));
        lines(frame, area, with_header.then(|| grid.header(&headings)).into_iter().chain(body));
    }
}
