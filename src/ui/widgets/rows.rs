//! What a table's rows are, and all of them made ready for filtering at the speed of typing.

use super::cell::Cell;
use super::grid::Heading;
use crate::engine::Snapshot;
use crate::ui::{Target, View};

pub struct Column<R> {
    pub heading: Heading<'static>,
    pub cell: fn(&R, &Snapshot) -> Cell,
}

pub const fn column<R>(title: &'static str, spare: u8, cell: fn(&R, &Snapshot) -> Cell) -> Column<R> {
    Column { heading: Heading { title, spare }, cell }
}

pub trait Row: Sized + Send + 'static {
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

pub struct Rows<R> {
    items: Vec<R>,
    /// Every row's text in lower case, end to end, and where each ends.
    text: String,
    ends: Vec<usize>,
    /// The column by which they are ordered.
    pub sort: Option<usize>,
}

impl<R> Default for Rows<R> {
    fn default() -> Self {
        Self { items: Vec::new(), text: String::new(), ends: Vec::new(), sort: None }
    }
}

impl<R: Row> Rows<R> {
    pub fn prepare(view: &View, sort: Option<usize>) -> Self {
        let mut rows = R::collect(view);
        if let Some(column) = sort.and_then(|sort| R::COLUMNS.get(sort)) {
            rows.sort_by_cached_key(|row| (column.cell)(row, &view.snapshot).value);
        }
        let (mut text, mut ends) = (String::new(), Vec::with_capacity(rows.len()));
        for row in &rows {
            for column in R::COLUMNS {
                text.push_str(&(column.cell)(row, &view.snapshot).searchable().to_lowercase());
                text.push(' ');
            }
            ends.push(text.len());
        }
        Self { items: rows, text, ends, sort }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn get(&self, position: usize) -> Option<&R> {
        self.items.get(position)
    }

    /// The positions of the rows that have every word, and none of those with a `!` in front.
    pub fn matching(&self, filter: &str) -> Vec<usize> {
        let filter = filter.to_lowercase();
        let words =
            filter.split_whitespace().map(|word| word.strip_prefix('!').map_or((word, true), |word| (word, false)));
        let words: Vec<_> = words
            .filter(|(word, _)| !word.is_empty())
            .map(|(word, wanted)| (memchr::memmem::Finder::new(word), wanted))
            .collect();
        let spans = std::iter::once(&0).chain(&self.ends).zip(&self.ends);
        let passes = |text: &[u8]| words.iter().all(|(word, wanted)| word.find(text).is_some() == *wanted);
        spans
            .enumerate()
            .filter(|(_, (start, end))| passes(&self.text.as_bytes()[**start..**end]))
            .map(|(position, _)| position)
            .collect()
    }
}
