//! A scrolling page of facts and small tables, whose rows may be links.

use super::grid::{Grid, Heading, fit_spans};
use super::labelled;
use crate::ui::widgets::prelude::*;

/// Of one table. The views show all of them.
const MOST_ROWS: usize = 500;

pub type Link = (Vec<Cell>, Option<Target>);

enum Block {
    Fact(&'static str, String, Tone),
    Verbatim(Text, Tone),
    Indented(usize, String, Tone),
    Cells(&'static str, Vec<Cell>),
    Cut(Vec<Cell>),
    Table { title: String, headings: &'static [&'static str], rows: Vec<Link>, omitted: usize },
}

#[derive(Default)]
pub struct Page {
    pub title: String,
    /// For the breadcrumbs.
    pub name: String,
    blocks: Vec<Block>,
}

impl Page {
    pub fn titled(title: impl Into<String>) -> Self {
        let title = title.into();
        Self { name: title.to_lowercase(), title, blocks: Vec::new() }
    }

    pub fn fact(&mut self, label: &'static str, text: impl std::fmt::Display) {
        self.toned(label, text, Tone::Plain);
    }

    /// An empty text is left out.
    pub fn toned(&mut self, label: &'static str, text: impl std::fmt::Display, tone: impl Into<Tone>) {
        let text = text.to_string();
        self.blocks.extend((!text.is_empty()).then(|| Block::Fact(label, text, tone.into())));
    }

    /// A fact that is drawn, such as a gauge. With no label it starts at the margin.
    pub fn cells(&mut self, label: &'static str, cells: Vec<Cell>) {
        self.blocks.push(Block::Cells(label, cells));
    }

    /// One line, however long its last cell is. That gets a second where too little of it would show.
    pub fn cut(&mut self, cells: Vec<Cell>) {
        self.blocks.push(Block::Cut(cells));
    }

    /// A wrapped text that starts at a column of its own.
    pub fn indented(&mut self, columns: usize, text: impl Into<String>, tone: Tone) {
        self.blocks.push(Block::Indented(columns, text.into(), tone));
    }

    /// A remark that holds for the whole page.
    pub fn put_first(&mut self, remark: String) {
        self.blocks.insert(0, Block::Indented(0, remark, Tone::Accent));
    }

    /// For a preview, in which one long table must not hide the others.
    pub fn shorten_tables(&mut self, most: usize) {
        for block in &mut self.blocks {
            if let Block::Table { rows, omitted, .. } = block {
                *omitted += rows.drain(most.min(rows.len())..).len();
            }
        }
    }

    pub fn blank(&mut self) {
        self.verbatim(Text::default(), Tone::Plain);
    }

    /// A line that keeps its spacing.
    pub fn verbatim(&mut self, line: Text, tone: Tone) {
        self.blocks.push(Block::Verbatim(line, tone));
    }

    /// An empty table is left out. Where room is short, columns give way from the right.
    pub fn table(&mut self, title: &str, headings: &'static [&'static str], rows: impl IntoIterator<Item = Link>) {
        let mut all = rows.into_iter();
        let rows: Vec<_> = all.by_ref().take(MOST_ROWS).collect();
        if !rows.is_empty() {
            self.blocks.push(Block::Table { title: title.to_owned(), headings, rows, omitted: all.count() });
        }
    }

    pub fn links(&self) -> impl Iterator<Item = &Target> {
        let blocks = self.blocks.iter();
        let rows = blocks.filter_map(|block| if let Block::Table { rows, .. } = block { Some(rows) } else { None });
        rows.flatten().filter_map(|(_, target)| target.as_ref())
    }

    /// The lines, and the number of the line that each link is on.
    pub fn lay_out(&self, width: u16, now: Time, selected: usize) -> (Vec<Line<'static>>, Vec<usize>) {
        let (mut lines, mut linked) = (Vec::new(), Vec::new());
        let labels = self.blocks.iter().filter_map(|block| {
            if let Block::Fact(label, ..) | Block::Cells(label, _) = block { Some(label.len()) } else { None }
        });
        let label_width = labels.max().unwrap_or(0) + 2;
        for block in &self.blocks {
            match block {
                Block::Fact(label, text, tone) => lines.extend(labelled(label, label_width, text, *tone, width)),
                Block::Indented(columns, text, tone) => lines.extend(labelled("", *columns, text, *tone, width)),
                Block::Cells(label, cells) => {
                    let margin = Span::styled(
                        format!(" {}", fit(label, if label.is_empty() { 0 } else { label_width })),
                        Tone::Faint,
                    );
                    let indent = Span::raw(" ".repeat(margin.width()));
                    let mut line = Line::from(margin);
                    for cell in cells.iter().map(|cell| Line::from(cell.spans(now))) {
                        if line.spans.len() > 1 && line.width() + cell.width() > width.into() {
                            lines.push(std::mem::replace(&mut line, Line::from(indent.clone())));
                        }
                        line.extend(cell.spans.into_iter().chain([Span::raw("  ")]));
                    }
                    lines.push(line);
                }
                Block::Cut(cells) => lines.extend(cut_lines(cells, usize::from(width).saturating_sub(1), now)),
                Block::Verbatim(text, tone) => {
                    lines.push(Line::styled(format!(" {}", fit(text, usize::from(width).saturating_sub(1))), *tone));
                }
                Block::Table { title, headings, rows, omitted } => {
                    lines.extend((!lines.is_empty()).then(Line::default));
                    lines.push(Line::from(Span::styled(format!(" {title}"), Tone::Strong)));
                    let heading =
                        |(spare, title): (u8, &&'static str)| Heading { title, spare: spare.saturating_sub(2) };
                    let headings: Vec<_> = (0..).zip(*headings).map(heading).collect();
                    let grid = Grid::new(
                        &headings,
                        &rows.iter().map(|(cells, _)| cells.clone()).collect::<Vec<_>>(),
                        width,
                        now,
                    );
                    lines.extend(
                        headings.iter().any(|heading| !heading.title.is_empty()).then(|| grid.header(&headings)),
                    );
                    for (cells, target) in rows {
                        let is_selected = target.is_some() && linked.len() == selected;
                        linked.extend(target.as_ref().map(|_| lines.len()));
                        lines.extend(grid.wrapped_row(cells, is_selected));
                    }
                    lines.extend((*omitted > 0).then(|| Line::styled(format!(" and {omitted} more"), Tone::Faint)));
                }
            }
        }
        (lines, linked)
    }
}

fn cut_lines(cells: &[Cell], width: usize, now: Time) -> Vec<Line<'static>> {
    const LEAST_WORTH_SHOWING: usize = 24;
    let line = |cells: &[Cell]| -> Line {
        cells.iter().flat_map(|cell| std::iter::once(Span::raw(" ")).chain(cell.spans(now))).collect()
    };
    let (first, last) = cells.split_at(cells.len().saturating_sub(1));
    let is_crowded = line(cells).width() > width && line(first).width() + LEAST_WORTH_SHOWING > width;
    let lines = if is_crowded { vec![line(first), line(last)] } else { vec![line(cells)] };
    lines.into_iter().map(|own| fit_spans(own.spans, width).into()).collect()
}
