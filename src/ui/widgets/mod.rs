//! Parts that several screens use.

pub mod ansi;
pub mod cell;
pub mod derived;
pub mod gauges;
pub mod grid;
mod json_line;
pub mod metrics;
pub mod page;
mod prelude;
pub mod prompt;
pub mod rows;
pub mod scroll;
pub mod sparks;
pub mod status;
pub mod table;
pub mod task;
pub mod theme;
pub mod usage;

use std::borrow::Cow;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use self::theme::Tone;

/// What is cut to fit beside the title ends in an ellipsis.
fn fitting_note(note: &str, title: &str, area: Rect) -> Option<Span<'static>> {
    let width = usize::from(area.width).saturating_sub(title.width() + 5).min(note.width());
    (width > 0).then(|| Span::styled(format!("{} ", fit(note, width)), Tone::Faint))
}

/// Draws a titled rule on the first row, and returns the rest. With no side borders, text can be selected whole.
pub fn section(frame: &mut Frame, area: Rect, title: &str, tone: Tone, note: &str) -> Rect {
    let mut line =
        Line::from(vec![Span::styled("─ ", Tone::Faint), Span::styled(format!("{title} "), tone.style().bold())]);
    line.extend(fitting_note(note, title, area));
    line.push_span(Span::styled("─".repeat(usize::from(area.width).saturating_sub(line.width())), Tone::Faint));
    let (first, rest) = split_top(area, 1);
    frame.render_widget(line, first);
    rest
}

/// In a lower window than this, a frame's last row is better spent on what it holds.
const FRAMED_FROM: u16 = 30;

/// The rows that `panel` takes for itself.
pub fn panel_rows(frame: &Frame) -> usize {
    if frame.area().height < FRAMED_FROM { 1 } else { 2 }
}

/// The columns that it takes.
pub fn panel_columns(frame: &Frame) -> u16 {
    if frame.area().height < FRAMED_FROM { 0 } else { 2 }
}

/// A titled frame, or in a low window a `section`. Returns the inside.
pub fn panel(frame: &mut Frame, area: Rect, title: &str, tone: Tone, note: &str) -> Rect {
    if frame.area().height < FRAMED_FROM {
        return section(frame, area, title, tone, note);
    }
    let mut heading = Line::from(Span::styled(format!(" {title} "), tone.style().bold().not_dim()));
    heading.extend(fitting_note(note, title, area));
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(Tone::Faint).title(heading);
    let inside = block.inner(area);
    frame.render_widget(block, area);
    inside
}

/// Splits off that share of the columns, on the right.
pub fn split_right(area: Rect, percent: u16) -> (Rect, Rect) {
    let width = u16::try_from(u32::from(area.width) * u32::from(percent) / 100).unwrap_or(0);
    let left = Rect { width: area.width - width, ..area };
    (left, Rect { x: left.right(), width, ..area })
}

pub fn split_top(area: Rect, rows: usize) -> (Rect, Rect) {
    let height = u16::try_from(rows).unwrap_or(u16::MAX).min(area.height);
    (Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area })
}

pub fn lines<'a>(frame: &mut Frame, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
    for (line, row) in lines.into_iter().zip(area.rows()) {
        frame.render_widget(line, row);
    }
}

/// Exactly `width` columns: padded, or cut with an ellipsis.
pub fn fit(text: &str, width: usize) -> String {
    let mut fitted = text.to_owned();
    if text.width() > width {
        let mut used = 0;
        let fits = |character: &char| {
            used += character.width().unwrap_or(0);
            used < width
        };
        fitted = text.chars().take_while(fits).chain((width > 0).then_some('…')).collect();
    }
    let padding = " ".repeat(width.saturating_sub(fitted.width()));
    fitted + &padding
}

/// `text` wrapped beside a label.
pub fn labelled(label: &str, label_width: usize, text: &str, tone: Tone, width: u16) -> Vec<Line<'static>> {
    let room = usize::from(width).saturating_sub(label_width + 2).max(10);
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    let line = |(label, piece): (&str, Cow<str>)| {
        Line::from(vec![
            Span::styled(format!(" {}", fit(label, label_width)), Tone::Faint),
            Span::styled(piece.into_owned(), tone),
        ])
    };
    labels.zip(wrap(text, room)).map(line).collect()
}

/// Never at a hyphen, which would split names.
pub fn wrap(text: &str, width: usize) -> Vec<Cow<'_, str>> {
    textwrap::wrap(text, textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation))
}

#[cfg(test)]
mod tests {
    use super::fit;

    #[test]
    fn wide_characters_keep_columns_aligned() {
        assert_eq!([fit("日本語", 4), fit("日本語", 7), fit("abc", 0)], ["日… ", "日本語 ", ""]);
    }
}
