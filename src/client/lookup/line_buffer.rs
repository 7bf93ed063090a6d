//! Lines of a log or a file within fixed limits. The oldest give way.

use crate::cluster::stamp_of;
use std::sync::Arc;

use crate::cluster::{Text, Time};

const MOST_LINES: usize = 50_000;
const MOST_BYTES: usize = 8 << 20;
/// A longer line goes on in the next.
pub(super) const LONGEST_LINE: usize = 4096;

/// Says where a line came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    pub text: Text,
    /// It is from stderr, in a log that also shows stdout.
    pub is_stderr: bool,
    /// Its short id, in a log that merges several.
    pub allocation: Text,
}

#[derive(Clone)]
pub struct LogLine {
    pub label: Label,
    /// As it was written, escape sequences included.
    pub raw: Arc<str>,
    /// The console's own words, not the log's.
    pub is_remark: bool,
    /// Never less than that of the line before.
    pub order: Time,
}

/// What is kept of one log from one write to the next.
#[derive(Default)]
pub struct LogPosition {
    pub unfinished: Vec<u8>,
    /// What comes now was written before the log was opened, and is sorted in among the other logs' lines.
    pub is_history: bool,
    /// A line with no time of its own, as in a stack trace, stays behind the one before.
    last_stamp: Option<Time>,
}

/// A copy costs next to nothing.
#[derive(Clone, Default)]
pub struct LineBuffer {
    pub lines: imbl::Vector<LogLine>,
    /// How many lines have given way.
    pub dropped: usize,
    bytes: usize,
}

impl LineBuffer {
    pub fn of(text: &[u8]) -> Self {
        let (mut buffer, mut position) = (Self::default(), LogPosition::default());
        buffer.write(&Label::default(), &mut position, text);
        buffer.finish(&Label::default(), &mut position);
        buffer
    }

    pub fn remark(&mut self, label: &Label, text: &str) {
        self.push(LogLine { label: label.clone(), raw: text.into(), is_remark: true, order: self.end() });
    }

    pub(super) fn write(&mut self, label: &Label, position: &mut LogPosition, bytes: &[u8]) {
        for byte in bytes {
            let begins_character = byte & 0xc0 != 0x80;
            if *byte == b'\n' || position.unfinished.len() >= LONGEST_LINE + if begins_character { 0 } else { 3 } {
                self.end_line(label, position);
            }
            position.unfinished.extend((*byte != b'\n').then_some(*byte));
        }
    }

    pub(super) fn finish(&mut self, label: &Label, position: &mut LogPosition) {
        if !position.unfinished.is_empty() {
            self.end_line(label, position);
        }
    }

    fn end_line(&mut self, label: &Label, position: &mut LogPosition) {
        let raw: Arc<str> = String::from_utf8_lossy(&std::mem::take(&mut position.unfinished)).into();
        position.last_stamp = position.is_history.then(|| stamp_of(&raw).or(position.last_stamp)).flatten();
        self.push(LogLine {
            label: label.clone(),
            raw,
            is_remark: false,
            order: position.last_stamp.unwrap_or(self.end()),
        });
    }

    fn end(&self) -> Time {
        self.lines.back().map(|line| line.order).unwrap_or_default()
    }

    pub(super) fn push(&mut self, line: LogLine) {
        self.bytes += line.raw.len();
        if line.order >= self.end() {
            self.lines.push_back(line);
        } else {
            let (Ok(place) | Err(place)) =
                self.lines.binary_search_by(|other| other.order.cmp(&line.order).then(std::cmp::Ordering::Less));
            self.lines.insert(place, line);
        }
        while self.lines.len() > MOST_LINES || self.bytes > MOST_BYTES {
            self.bytes -= self.lines.pop_front().map_or(0, |line| line.raw.len());
            self.dropped += 1;
        }
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn a_flood_and_an_endless_line_stay_within_the_limits() {
        let flood = LineBuffer::of("line\n".repeat(MOST_LINES + 7).as_bytes());
        assert_eq!((flood.lines.len(), flood.dropped), (MOST_LINES, 7));
        let endless = LineBuffer::of("日".repeat(4 << 20).as_bytes());
        assert!(endless.bytes <= MOST_BYTES && endless.dropped > 0);
        assert!(endless.lines.iter().all(|line| line.raw.len() <= LONGEST_LINE + 3 && !line.raw.contains('\u{fffd}')));
    }

    #[test]
    fn the_history_of_several_logs_is_merged_by_the_times_in_its_lines() {
        let mut buffer = LineBuffer::default();
        for text in [
            "2026-01-05T17:00:01Z a\n2026-01-05T17:00:04Z d\n",
            "2026/01/05 17:00:02 b\n  c\n{\"t\":\"2026-01-05T18:00:05+01:00\"} e\n",
        ] {
            buffer.write(
                &Label::default(),
                &mut LogPosition { is_history: true, ..LogPosition::default() },
                text.as_bytes(),
            );
        }
        buffer.write(&Label::default(), &mut LogPosition::default(), b"2020-01-01T00:00:00Z f\n");
        assert_eq!(buffer.lines.iter().filter_map(|line| line.raw.chars().last()).collect::<String>(), "abcdef");
    }
}
