//! The one table: filtered, sorted, and with a selection that stays on its object while rows move.

use ratatui::layout::Position;

use super::derived::Derived;
use super::grid::{Grid, Heading, fit_spans, selectable};
use super::lines;
use super::rows::{Column, Row, Rows};
use crate::ui::commands::Command;
use crate::ui::widgets::prelude::*;

/// The column to sort by and the words of a fuzzy search. In a large table, neither can be done between two frames.
#[derive(Clone, PartialEq)]
struct Order {
    sort: Option<usize>,
    search: String,
}

struct Built<R: Row> {
    rows: Arc<Rows<R>>,
    order: Order,
    /// Positions in `rows`, the best match of the search first.
    ranked: Vec<usize>,
}

pub struct Table<R: Row> {
    /// `None` until the first rows are there.
    built: Option<Built<R>>,
    building: Derived<Order, Built<R>>,
    /// Positions in the rows that pass the filter, in the order shown.
    shown: Vec<usize>,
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

impl<R: Row> Default for Table<R> {
    fn default() -> Self {
        Self {
            built: None,
            building: Derived::default(),
            shown: Vec::new(),
            body: Rect::default(),
            row_height: 1,
            filter: String::new(),
            sort: R::LARGEST_FIRST_BY,
            reversed: R::LARGEST_FIRST_BY.is_some(),
            cursor: 0,
            steered: false,
            top: 0,
            page: 1,
            marks: Vec::new(),
        }
    }
}

impl<R: Row> Table<R> {
    pub fn len(&self) -> usize {
        self.shown.len()
    }

    fn row(&self, position: usize) -> Option<&R> {
        self.built.as_ref()?.rows.get(position)
    }

    fn in_order(&self) -> impl Iterator<Item = &R> {
        self.shown.iter().filter_map(|position| self.row(*position))
    }

    pub fn selected(&self) -> Option<&R> {
        self.row(*self.shown.get(self.cursor)?)
    }

    pub fn visible(&self) -> impl Iterator<Item = &R> {
        self.shown.iter().skip(self.top).take(self.page).filter_map(|position| self.row(*position))
    }

    /// The rows whose figures are wanted.
    pub fn measured(&self) -> Vec<Target> {
        match self.sort.and_then(|sort| R::COLUMNS.get(sort)) {
            Some(column) if column.is_measured => self.in_order().take(MOST_ASKED).map(Row::target).collect(),
            _ if R::COLUMNS.iter().any(|column| column.is_measured) => self.visible().map(Row::target).collect(),
            _ => Vec::new(),
        }
    }

    /// In the order of marking. A row that has gone, or that the filter hides, does not count.
    pub fn marked(&self) -> Vec<Target> {
        self.marks.iter().filter(|mark| self.in_order().any(|row| row.target() == **mark)).cloned().collect()
    }

    pub fn is_loading(&self) -> bool {
        self.built.is_none()
    }

    pub fn is_filtered(&self) -> bool {
        !self.filter.is_empty()
    }

    /// `12`, or `3 of 12 /web`.
    pub fn count(&self) -> String {
        let Some(Built { rows, order, .. }) = &self.built else { return String::new() };
        let filter = if self.is_filtered() { format!(" of {} /{}", rows.len(), self.filter) } else { String::new() };
        let under_way = match self.order() {
            wanted if wanted.sort != order.sort => " sorting…",
            wanted if wanted.search != order.search => " searching…",
            _ if self.len() > MOST_ASKED
                && self.sort.and_then(|sort| R::COLUMNS.get(sort)).is_some_and(|by| by.is_measured) =>
            {
                ", not all measured; a filter narrows it"
            }
            _ => "",
        };
        format!("{}{filter}{under_way}", self.len())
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
                self.steered = false;
            }
            Command::Reverse => {
                (self.reversed, self.steered) = (!self.reversed, false);
                self.arrange(None);
            }
            Command::Unmark => self.marks.clear(),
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

    fn order(&self) -> Order {
        Order { sort: self.sort, search: if R::FUZZY { self.filter.clone() } else { String::new() } }
    }

    pub fn refresh(&mut self, view: &View) {
        let (order, is_large) = (self.order(), R::is_large(view));
        // Each letter of a search ranks the rows that are there, and does not wait for new ones.
        let reused = self.built.as_ref().filter(|last| {
            is_large && last.order.search != order.search && last.order.sort == order.sort && last.rows.fit(view)
        });
        let reused = reused.map(|last| Arc::clone(&last.rows));
        let build = move |view: &View, order: &Order| {
            let rows = reused.unwrap_or_else(|| Arc::new(Rows::prepare(view, order.sort)));
            Built { ranked: rows.best_first(&order.search), rows, order: order.clone() }
        };
        if let Some(built) = self.building.update_with_size(view, is_large, order, build) {
            self.adopt(built);
        }
    }

    /// Blocks until the rows are in the order that was asked for.
    pub fn wait_for_rows(&mut self, view: &View) {
        while self.built.as_ref().is_none_or(|built| built.order != self.order()) {
            self.refresh(view);
            let Some(built) = self.building.wait() else { return };
            self.adopt(built);
        }
    }

    fn adopt(&mut self, built: Built<R>) {
        let selected = self.shown.get(self.cursor).copied().filter(|_| self.steered);
        let old = self.built.replace(built);
        self.arrange(selected.and_then(|position| old.as_ref()?.rows.get(position)));
    }

    fn arrange(&mut self, followed: Option<&R>) {
        let Some(Built { rows, ranked, .. }) = &self.built else { return };
        self.shown = if R::FUZZY { ranked.clone() } else { rows.matching(&self.filter) };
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
