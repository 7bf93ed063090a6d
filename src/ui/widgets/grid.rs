//! Lays cells out in columns that give way in a set order.

use std::borrow::Cow;

use super::cell::Value;
use super::theme::SELECTED;
use super::wrap;
use crate::ui::widgets::prelude::*;

const GAP: usize = 2;
/// A longer column may be cut to this before another is dropped.
const READABLE: usize = 26;
const MOST_WRAPPED_LINES: usize = 3;

#[derive(Clone, Copy)]
pub struct Heading<'a> {
    pub title: &'a str,
    /// Columns with the highest number are dropped first; 0 never is.
    pub spare: u8,
}

pub struct Grid {
    /// 0 for a dropped column.
    widths: Vec<usize>,
    total: usize,
    now: Time,
}

impl Grid {
    pub fn new(headings: &[Heading], rows: &[Vec<Cell>], width: u16, now: Time) -> Self {
        let widest = |(column, heading): (usize, &Heading)| {
            let cells = rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.show(now).width()).fold(heading.title.width(), usize::max)
        };
        let mut natural: Vec<usize> = headings.iter().enumerate().map(widest).collect();
        let total = usize::from(width);
        let needed = |natural: &[usize], most: usize| {
            natural.iter().filter(|w| **w > 0).map(|w| most.min(*w) + GAP).sum::<usize>()
        };
        while needed(&natural, READABLE) > total {
            let droppable =
                headings.iter().zip(&mut natural).filter(|(heading, width)| heading.spare > 0 && **width > 0);
            let Some((_, width)) = droppable.max_by_key(|(heading, _)| heading.spare) else { break };
            *width = 0;
        }
        let most = (1..=total).rev().find(|most| needed(&natural, *most) <= total).unwrap_or(1);
        Self { widths: natural.into_iter().map(|width| width.min(most)).collect(), total, now }
    }

    pub fn header(&self, headings: &[Heading]) -> Line<'static> {
        let cells: Vec<Cell> =
            headings.iter().map(|heading| Cell::picture(0, vec![(heading.title.into(), Tone::Faint)])).collect();
        self.row(&cells, false)
    }

    pub fn row(&self, cells: &[Cell], selected: bool) -> Line<'static> {
        let mut line = Line::default();
        for (cell, width) in cells.iter().zip(&self.widths).filter(|(_, width)| **width > 0) {
            line.extend(fit_spans(cell.spans(self.now), *width));
            line.push_span(Span::raw(" ".repeat(GAP)));
        }
        selectable(line, self.total, selected)
    }

    /// A long text in the last column goes on in further lines.
    pub fn wrapped_row(&self, cells: &[Cell], selected: bool) -> Vec<Line<'static>> {
        let (Some((Cell { value: Value::Text(text), tone }, others)), Some(&width @ READABLE..)) =
            (cells.split_last(), self.widths.last())
        else {
            return vec![self.row(cells, selected)];
        };
        let mut pieces = wrap(text, width);
        if pieces.len() > MOST_WRAPPED_LINES {
            let rest = pieces.split_off(MOST_WRAPPED_LINES - 1).join(" ");
            pieces.push(rest.into());
        }
        let blanks = vec![Cell::text(" "); others.len()];
        let line = |(position, piece): (usize, Cow<str>)| {
            let cells = [if position == 0 { others } else { &blanks }, &[Cell::text(&*piece).toned(*tone)]].concat();
            self.row(&cells, selected && position == 0)
        };
        pieces.into_iter().enumerate().map(line).collect()
    }
}

/// Exactly `width` columns: padded, or cut with an ellipsis.
pub fn fit_spans(spans: Vec<Span<'static>>, width: usize) -> Vec<Span<'static>> {
    let (mut fitted, mut left, count) = (Vec::new(), width, spans.len());
    for (position, span) in spans.into_iter().enumerate() {
        if span.width() > left || (span.width() == left && position + 1 < count) {
            fitted.push(Span::styled(fit(&span.content, left), span.style));
            return fitted;
        }
        left -= span.width();
        fitted.push(span);
    }
    fitted.push(Span::raw(" ".repeat(left)));
    fitted
}

/// Puts a margin in front, and draws the selection as one bar over the whole width.
pub fn selectable(line: Line<'static>, width: usize, selected: bool) -> Line<'static> {
    let padding = Span::raw(" ".repeat(width.saturating_sub(line.width() + 1)));
    let spans = std::iter::once(Span::raw(if selected { "›" } else { " " })).chain(line.spans).chain([padding]);
    if selected { spans.map(|span| span.style(SELECTED)).collect() } else { spans.collect() }
}
