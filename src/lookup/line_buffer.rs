//! Lines of a log or a file within fixed limits. The oldest give way.

use std::sync::Arc;

use crate::model::Text;

const MOST_LINES: usize = 50_000;
const MOST_BYTES: usize = 8 << 20;
/// A longer line goes on in the next.
const LONGEST_LINE: usize = 4096;

/// Says where a line came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    pub text: Text,
    /// It is from stderr, in a log that also shows stdout.
    pub is_stderr: bool,
}

#[derive(Clone)]
pub struct LogLine {
    pub label: Label,
    /// As it was written, escape sequences included.
    pub raw: Arc<str>,
    /// The console's own words, not the log's.
    pub is_remark: bool,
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
        let (mut buffer, mut unfinished) = (Self::default(), Vec::new());
        buffer.write(&Label::default(), &mut unfinished, text);
        buffer.finish(&Label::default(), &mut unfinished);
        buffer
    }

    pub fn remark(&mut self, label: &Label, text: &str) {
        self.push(LogLine { label: label.clone(), raw: text.into(), is_remark: true });
    }

    /// `unfinished` carries a line's start from one call to the next.
    pub(super) fn write(&mut self, label: &Label, unfinished: &mut Vec<u8>, bytes: &[u8]) {
        for byte in bytes {
            let begins_character = byte & 0xc0 != 0x80;
            if *byte == b'\n' || unfinished.len() >= LONGEST_LINE + if begins_character { 0 } else { 3 } {
                self.end_line(label, unfinished);
            }
            unfinished.extend((*byte != b'\n').then_some(*byte));
        }
    }

    pub(super) fn finish(&mut self, label: &Label, unfinished: &mut Vec<u8>) {
        if !unfinished.is_empty() {
            self.end_line(label, unfinished);
        }
    }

    fn end_line(&mut self, label: &Label, line: &mut Vec<u8>) {
        self.push(LogLine { label: label.clone(), raw: String::from_utf8_lossy(line).into(), is_remark: false });
        line.clear();
    }

    fn push(&mut self, line: LogLine) {
        self.bytes += line.raw.len();
        self.lines.push_back(line);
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
}
