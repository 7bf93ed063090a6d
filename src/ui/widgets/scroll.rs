//! Shows a line buffer: follows its end or holds still, wraps or cuts, and searches. Only visible lines are parsed.

use unicode_width::UnicodeWidthChar;

use super::ansi::{self, Glyph};
use super::json_line;
use super::theme::{SELECTED, SOURCES};
use crate::client::lookup::{LineBuffer, LogLine};
use crate::ui::commands::{Command, Motion};
use crate::ui::widgets::lines;
use crate::ui::widgets::prelude::*;

/// A line, and a row of it once it is wrapped.
type Position = (usize, usize);

pub struct Scroll {
    buffer: LineBuffer,
    /// `None` while it follows the end.
    top: Option<Position>,
    wraps: bool,
    /// In lower case.
    search: String,
    /// The line of the match that was last moved to.
    found: Option<usize>,
    area: Rect,
    label_width: usize,
    /// All lines, while only those that match are shown, and how many had come when that was last filtered.
    unfiltered: Option<(LineBuffer, usize)>,
    reads_json: bool,
    /// In the order in which they were first shown, which gives each its colour.
    allocations: Vec<Text>,
}

impl Scroll {
    pub fn following() -> Self {
        let (buffer, top, search, found, label_width, unfiltered, allocations) = Default::default();
        let area = Rect::new(0, 0, 80, 20);
        Self { buffer, top, wraps: true, search, found, area, label_width, unfiltered, reads_json: false, allocations }
    }

    pub fn of_log() -> Self {
        Self { reads_json: true, ..Self::following() }
    }

    pub fn from_the_top(buffer: LineBuffer) -> Self {
        Self { buffer, top: Some((0, 0)), ..Self::following() }
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    pub fn is_empty(&self) -> bool {
        self.buffer.lines.is_empty()
    }

    /// While it holds still it keeps the lines that it has, which a flood would otherwise push out.
    pub fn offer(&mut self, buffer: LineBuffer) {
        let (count, is_following) = (buffer.lines.len() + buffer.dropped, self.is_following());
        match &mut self.unfiltered {
            None if is_following => self.buffer = buffer,
            Some((all, filtered)) if is_following && count != *filtered => {
                (*all, *filtered) = (buffer, count);
                self.keep_matches();
            }
            _ => {}
        }
    }

    fn keep_matches(&mut self) {
        let Some((all, _)) = &self.unfiltered else { return };
        let lines = all.lines.iter().filter(|line| line.is_remark || self.matches(line)).cloned().collect();
        (self.buffer.dropped, self.buffer.lines, self.found, self.top) = (all.dropped, lines, None, None);
    }

    fn toggle_filter(&mut self) {
        if let Some((all, _)) = self.unfiltered.take() {
            (self.buffer, self.found, self.top) = (all, None, None);
        } else {
            self.unfiltered = Some((self.buffer.clone(), 0));
            self.keep_matches();
        }
    }

    pub fn is_searching(&self) -> bool {
        !self.search.is_empty()
    }

    /// Marks the words, and does not move to them.
    pub fn highlight_only(&mut self, words: &str) {
        self.search = words.to_lowercase();
    }

    pub fn toggle_pause(&mut self) {
        self.top = self.is_following().then(|| self.last_top());
    }

    /// For the title.
    pub fn note(&self) -> String {
        let dropped = (self.buffer.dropped > 0).then(|| format!("{} older lines dropped", self.buffer.dropped));
        let lacking = match (&self.unfiltered, self.found) {
            (Some((all, _)), _) => format!(" in {} of {} lines", self.buffer.lines.len(), all.lines.len()),
            (None, None) => format!(" is not in these {} lines", self.buffer.lines.len()),
            (None, Some(_)) => String::new(),
        };
        let search = (!self.search.is_empty()).then(|| format!("/{}{lacking}", self.search));
        search.into_iter().chain(dropped).collect::<Vec<_>>().join(", ")
    }

    /// Returns whether that changed anything.
    pub fn search(&mut self, words: &str) -> bool {
        let changed = self.search != words.to_lowercase();
        self.search = words.to_lowercase();
        if changed && self.unfiltered.is_some() {
            if words.is_empty() { self.toggle_filter() } else { self.keep_matches() }
        } else if changed {
            let from = self.found.take().or(self.top.map(|(line, _)| line));
            let (from, count) = (from.unwrap_or(self.buffer.lines.len()), self.buffer.lines.len());
            self.find((from..count).chain((0..from).rev()));
        }
        changed
    }

    fn matches(&self, line: &LogLine) -> bool {
        let text =
            if line.raw.contains('\x1b') { ansi::plain(&line.raw).to_lowercase() } else { line.raw.to_lowercase() };
        text.contains(&self.search)
    }

    fn find(&mut self, mut candidates: impl Iterator<Item = usize>) {
        if !self.search.is_empty()
            && let Some(line) =
                candidates.find(|line| self.buffer.lines.get(*line).is_some_and(|line| self.matches(line)))
        {
            self.found = Some(line);
            self.top = Some(self.back((line, 0), usize::from(self.area.height) / 3).min(self.last_top()));
        }
    }

    pub fn perform(&mut self, command: Command) {
        let (top, page, count) =
            (self.top.unwrap_or_else(|| self.last_top()), usize::from(self.area.height), self.buffer.lines.len());
        let from = self.found.unwrap_or(top.0);
        let moved = match command {
            Command::Move(Motion::Up) => self.back(top, 1),
            Command::Move(Motion::PageUp) => self.back(top, page),
            Command::Move(Motion::First) => (0, 0),
            Command::Move(Motion::Last) => return self.top = None,
            Command::Move(_) if self.is_following() => return,
            Command::Move(Motion::Down) => self.forward(top, 1),
            Command::Move(Motion::PageDown) => self.forward(top, page),
            Command::NextMatch => return self.find((from + 1..count).chain(0..=from)),
            Command::PreviousMatch => return self.find((0..from).rev().chain((from..count).rev())),
            Command::OnlyMatches => return self.toggle_filter(),
            Command::RawJson => {
                return (self.reads_json, self.top) = (!self.reads_json, self.top.map(|(line, _)| (line, 0)));
            }
            Command::Wrap => return (self.wraps, self.top) = (!self.wraps, self.top.map(|(line, _)| (line, 0))),
            _ => return,
        };
        self.top = Some(moved.min(self.last_top()));
    }

    pub fn text(&self) -> Vec<String> {
        let line = |line: &LogLine| {
            format!(
                "{}{}{}",
                line.label.text,
                if line.label.text.is_empty() { "" } else { " " },
                ansi::plain(&line.raw)
            )
        };
        self.buffer.lines.iter().map(line).collect()
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect) {
        let recent = self.buffer.lines.iter().rev().take(500).map(|line| line.label.text.width()).max().unwrap_or(0);
        (self.area, self.label_width) = (area, recent.max(self.label_width).min(usize::from(area.width) / 3));
        let (first, skipped) = self.top.unwrap_or_else(|| self.last_top());
        for line in (first..first + usize::from(area.height)).filter_map(|line| self.buffer.lines.get(line)) {
            if !self.allocations.contains(&line.label.allocation) {
                self.allocations.push(line.label.allocation.clone());
            }
        }
        lines(frame, area, (first..self.buffer.lines.len()).flat_map(|line| self.rows(line)).skip(skipped));
    }

    fn last_top(&self) -> Position {
        self.back((self.buffer.lines.len(), 0), self.area.height.into())
    }

    fn back(&self, (mut line, mut row): Position, mut count: usize) -> Position {
        while count > row && line > 0 {
            (count, line) = (count - row, line - 1);
            row = self.rows(line).len();
        }
        (line, row.saturating_sub(count))
    }

    fn forward(&self, (mut line, row): Position, count: usize) -> Position {
        let mut row = row + count;
        while line < self.buffer.lines.len()
            && let Some(rest) = row.checked_sub(self.rows(line).len())
        {
            (line, row) = (line + 1, rest);
        }
        (line, row)
    }

    fn rows(&self, position: usize) -> Vec<Line<'static>> {
        let Some(line) = self.buffer.lines.get(position) else { return Vec::new() };
        let readable = self.reads_json.then(|| json_line::glyphs(&line.raw)).flatten();
        let mut glyphs = readable.unwrap_or_else(|| ansi::glyphs(&line.raw));
        if line.is_remark {
            glyphs = "── "
                .chars()
                .chain(glyphs.iter().map(|(character, _)| *character))
                .map(|each| (each, Tone::Caution.style()))
                .collect();
        }
        self.highlight(&mut glyphs, self.found == Some(position));
        let margin = |label: &str| {
            let text = if self.label_width == 0 { " ".into() } else { format!(" {} ", fit(label, self.label_width)) };
            let seen = self.allocations.iter().position(|own| !own.is_empty() && *own == line.label.allocation);
            let plain = if line.label.is_stderr { Tone::Caution } else { Tone::Faint };
            Line::from(Span::styled(text, seen.map_or(plain.style(), |seen| SOURCES[seen % SOURCES.len()].into())))
        };
        let (mut rows, mut row) = (Vec::new(), margin(&line.label.text));
        let mut used = row.width();
        for (character, style) in glyphs {
            let width = character.width().unwrap_or(0);
            if used + width > self.area.width.into() {
                if !self.wraps {
                    break;
                }
                rows.push(std::mem::replace(&mut row, margin("")));
                used = row.width();
            }
            used += width;
            match row.spans.last_mut().filter(|span| span.style == style) {
                Some(span) => span.content.to_mut().push(character),
                None => row.push_span(Span::styled(character.to_string(), style)),
            }
        }
        rows.push(row);
        rows
    }

    fn highlight(&self, glyphs: &mut [Glyph], is_current: bool) {
        let wanted: Vec<char> = self.search.chars().collect();
        for start in 0..(glyphs.len() + 1).saturating_sub(wanted.len()) {
            let window = &mut glyphs[start..start + wanted.len()];
            if window.iter().zip(&wanted).all(|((own, _), wanted)| own.to_lowercase().next() == Some(*wanted)) {
                for (_, style) in window {
                    *style = if is_current { Tone::Caution.badge() } else { SELECTED };
                }
            }
        }
    }
}
