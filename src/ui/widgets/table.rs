//! The one table: filtered, sorted, and with a selection that stays on its object while rows move.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::cell::{Cell, Value};
use super::grid::{Grid, Heading};
use super::lines;
use super::refresh::Refresh;
use crate::engine::Snapshot;
use crate::ui::commands::Command;
use crate::ui::{Target, View};

pub struct Column<R> {
    pub heading: Heading<'static>,
    pub cell: fn(&R, &Snapshot) -> Cell,
}

pub const fn column<R>(title: &'static str, spare: u8, cell: fn(&R, &Snapshot) -> Cell) -> Column<R> {
    Column { heading: Heading { title, spare }, cell }
}

pub trait Row: Sized + 'static {
    const TITLE: &'static str;
    const COLUMNS: &'static [Column<Self>];

    /// In the order to show when none is chosen, which puts trouble first.
    fn collect(view: &View) -> Vec<Self>;

    fn target(&self) -> Target;

    /// Where the cursor rests until the user moves it.
    fn most_telling<'a>(_rows: impl Iterator<Item = &'a Self>) -> usize {
        0
    }

    fn is(&self, other: &Self) -> bool {
        self.target() == other.target()
    }
}

pub struct Table<R> {
    rows: Vec<R>,
    /// Positions in `rows`, filtered and sorted.
    shown: Vec<usize>,
    refresh: Refresh,
    rearrange: bool,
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
        let (rows, shown, refresh, filter) = Default::default();
        Self {
            rows,
            shown,
            refresh,
            rearrange: false,
            filter,
            sort: None,
            reversed: false,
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

    pub fn selected(&self) -> Option<&R> {
        self.rows.get(*self.shown.get(self.cursor)?)
    }

    pub fn visible(&self) -> impl Iterator<Item = &R> {
        self.shown.iter().skip(self.top).take(self.page).filter_map(|position| self.rows.get(*position))
    }

    /// In the order of marking. A row that has gone, or that the filter hides, does not count.
    pub fn marked(&self) -> Vec<Target> {
        let is_shown = |mark: &&Target| self.shown.iter().any(|position| self.rows[*position].target() == **mark);
        self.marks.iter().filter(is_shown).cloned().collect()
    }

    fn toggle_mark(&mut self) {
        let Some(target) = self.selected().map(Row::target) else { return };
        match self.marks.iter().position(|mark| *mark == target) {
            Some(position) => drop(self.marks.remove(position)),
            None => self.marks.push(target),
        }
    }

    pub fn is_filtered(&self) -> bool {
        !self.filter.is_empty()
    }

    /// `12`, or `3 of 12 /web`.
    pub fn count(&self) -> String {
        if self.is_filtered() {
            format!("{} of {} /{}", self.len(), self.rows.len(), self.filter)
        } else {
            self.len().to_string()
        }
    }

    /// Returns whether that changed anything.
    pub fn filter(&mut self, words: &str) -> bool {
        let changed = self.filter != words;
        if changed {
            (self.filter, self.rearrange, self.cursor) = (words.to_owned(), true, 0);
        }
        changed
    }

    pub fn perform(&mut self, command: Command) {
        match command {
            Command::Move(motion) => {
                self.steered = true;
                return self.cursor = motion.apply(self.cursor, self.page, self.len().saturating_sub(1));
            }
            Command::Sort => {
                self.sort = Some(self.sort.map_or(0, |column| column + 1)).filter(|next| *next < R::COLUMNS.len());
            }
            Command::Mark => return self.toggle_mark(),
            Command::Reverse => self.reversed = !self.reversed,
            _ => return,
        }
        (self.rearrange, self.cursor) = (true, 0);
    }

    pub fn refresh(&mut self, view: &View) {
        if std::mem::take(&mut self.rearrange) {
            (self.shown, self.steered) = (self.order().arrange(&self.rows, &view.snapshot), false);
            return;
        }
        let order = Order { filter: &self.filter, sort: self.sort, reversed: self.reversed };
        let rebuilt = self.refresh.when_due(view, || {
            let rows = R::collect(view);
            (order.arrange(&rows, &view.snapshot), rows)
        });
        let Some((shown, rows)) = rebuilt else { return };
        let ordered = || shown.iter().map(|position| &rows[*position]);
        let found = match self.selected() {
            Some(old) if self.steered => ordered().position(|row| row.is(old)),
            _ => Some(R::most_telling(ordered())),
        };
        self.cursor = found.unwrap_or(self.cursor).min(shown.len().saturating_sub(1));
        (self.shown, self.rows) = (shown, rows);
    }

    fn order(&self) -> Order<'_> {
        Order { filter: &self.filter, sort: self.sort, reversed: self.reversed }
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View, with_header: bool) {
        self.page = usize::from(area.height).saturating_sub(with_header.into()).max(1);
        self.top = self
            .top
            .min(self.len().saturating_sub(self.page))
            .clamp((self.cursor + 1).saturating_sub(self.page), self.cursor);
        let cells = |row: &R| R::COLUMNS.iter().map(|column| (column.cell)(row, &view.snapshot)).collect();
        let rows: Vec<Vec<Cell>> = self.visible().map(cells).collect();
        let arrow = if self.reversed { "↓" } else { "↑" };
        let sorted =
            self.sort.and_then(|sort| R::COLUMNS.get(sort)).map(|column| format!("{}{arrow}", column.heading.title));
        let heading = |(position, column): (usize, &Column<R>)| match &sorted {
            Some(title) if self.sort == Some(position) => Heading { title, spare: 0 },
            _ => Heading { title: if with_header { column.heading.title } else { "" }, ..column.heading },
        };
        let headings: Vec<_> = R::COLUMNS.iter().enumerate().map(heading).collect();
        let grid = Grid::new(&headings, &rows, area.width, view.snapshot.now);
        let body = rows.iter().zip(self.visible()).enumerate().map(|(offset, (cells, row))| {
            let mut line = grid.row(cells, self.top + offset == self.cursor);
            if let Some(sign) = line.spans.first_mut().filter(|_| self.marks.contains(&row.target())) {
                sign.content = "●".into();
            }
            line
        });
        lines(frame, area, with_header.then(|| grid.header(&headings)).into_iter().chain(body));
    }
}

struct Order<'a> {
    filter: &'a str,
    sort: Option<usize>,
    reversed: bool,
}

impl Order<'_> {
    fn arrange<R: Row>(&self, rows: &[R], snapshot: &Snapshot) -> Vec<usize> {
        let filter = self.filter.to_lowercase();
        let words: Vec<_> = filter
            .split_whitespace()
            .map(|word| word.strip_prefix('!').map_or((word, true), |word| (word, false)))
            .collect();
        let has = |row: &R, word: &str| R::COLUMNS.iter().any(|column| (column.cell)(row, snapshot).contains(word));
        let passes = |row: &R| words.iter().all(|(word, wanted)| word.is_empty() || has(row, word) == *wanted);
        let mut shown: Vec<usize> = (0..rows.len()).filter(|position| passes(&rows[*position])).collect();
        if let Some(column) = self.sort.and_then(|sort| R::COLUMNS.get(sort)) {
            shown.sort_by_cached_key(|position| -> Value { (column.cell)(&rows[*position], snapshot).value });
        }
        if self.reversed {
            shown.reverse();
        }
        shown
    }
}
