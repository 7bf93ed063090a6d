//! Finds the wanted lines in the bytes of one log, and the time of each.

use super::files::Log;
use super::gaps::Gap;
use super::request::Search;
use crate::client::lookup::line_buffer::LONGEST_LINE;
use crate::client::lookup::{LineBuffer, LogLine};
use crate::cluster::{Time, stamp_of, without_colours};

/// What has no newline is searched in parts of this size.
const LONGEST_UNFINISHED: usize = 1 << 20;

pub struct Scan<'a> {
    search: &'a Search,
    log: &'a Log,
    pub bytes_read: usize,
    unfinished: Vec<u8>,
    /// A line with no time of its own, as in a stack trace, has that of the line before.
    last_stamp: Option<Time>,
    too_old: usize,
    timeless: usize,
}

impl<'a> Scan<'a> {
    pub fn new(search: &'a Search, log: &'a Log) -> Self {
        Self { search, log, bytes_read: 0, unfinished: Vec::new(), last_stamp: None, too_old: 0, timeless: 0 }
    }

    pub fn take_in(&mut self, bytes: &[u8]) -> Vec<LogLine> {
        self.bytes_read += bytes.len();
        self.unfinished.extend(bytes);
        let overflow = if self.unfinished.len() > LONGEST_UNFINISHED { self.unfinished.len() } else { 0 };
        let whole = memchr::memrchr(b'\n', &self.unfinished).map_or(overflow, |end| end + 1);
        let rest = self.unfinished.split_off(whole);
        let whole = std::mem::replace(&mut self.unfinished, rest);
        self.lines(&whole)
    }

    pub fn finish(&mut self, buffer: &mut LineBuffer) {
        let rest = std::mem::take(&mut self.unfinished);
        self.lines(&rest).into_iter().for_each(|line| buffer.push(line));
    }

    fn lines(&mut self, bytes: &[u8]) -> Vec<LogLine> {
        let text = String::from_utf8_lossy(bytes);
        let (lines, mut found, mut dated) = (text.lines().collect::<Vec<_>>(), Vec::new(), 0);
        for (position, line) in lines.iter().enumerate() {
            let Some(raw) = self.search.excerpt(line) else { continue };
            self.date(&lines[dated..=position]);
            dated = position + 1;
            let created = self.log.of.allocation.created;
            match (self.search.since, self.last_stamp) {
                (Some(since), Some(stamp)) if stamp < since => {
                    self.too_old += 1;
                    continue;
                }
                (Some(since), None) if created < since => self.timeless += 1,
                _ => {}
            }
            let order = self.last_stamp.unwrap_or(created);
            found.push(LogLine { label: self.log.label.clone(), raw: raw.into(), is_remark: false, order });
        }
        self.date(&lines[dated..]);
        found
    }

    /// From the last line that has a time. Reading that of every line would take longer than the search.
    fn date(&mut self, lines: &[&str]) {
        self.last_stamp = lines.iter().rev().find_map(|line| stamp_of(line)).or(self.last_stamp);
    }

    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        let (name, cut_off) = (&self.log.label.text, self.log.cut_off());
        let is_cut = cut_off.map_or(self.bytes_read >= self.log.share, |bytes| bytes > 0);
        let gaps = [
            is_cut.then(|| Gap::Limit(name.clone(), cut_off)),
            (self.too_old > 0).then_some(Gap::TooOld(self.too_old)),
            (self.timeless > 0).then_some(Gap::Timeless(self.timeless)),
        ];
        gaps.into_iter().flatten()
    }
}

impl Search {
    /// The line if it is wanted, or of a long one the part around the match.
    pub fn excerpt(&self, line: &str) -> Option<String> {
        let plain = if line.contains('\x1b') { &without_colours(line) } else { line };
        let at = self.pattern.as_ref().map_or(Some(0), |pattern| Some(pattern.find(plain)?.start()))?;
        if line.len() <= LONGEST_LINE {
            return Some(line.into());
        }
        let start = plain.floor_char_boundary(at.saturating_sub(LONGEST_LINE / 2));
        let end = plain.floor_char_boundary(start + LONGEST_LINE);
        let mark = |is_cut| if is_cut { "…" } else { "" };
        Some(format!("{}{}{}", mark(start > 0), &plain[start..end], mark(end < plain.len())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::lookup::search::{Searched, pattern};
    use crate::cluster::{Provider, Site};
    use crate::testing::{TestCluster, east};

    #[test]
    fn a_match_is_found_across_frames_through_colours_and_deep_in_a_long_line() {
        let text = format!(
            "2026-01-05T16:00:00Z req-1 old\n2026-01-05T17:00:01Z start\n  at \x1b[31mREQ\x1b[0m-1\n{}req-1 deep",
            "日".repeat(9000)
        );
        let allocation = TestCluster::with_job(Provider::Nomad, 1).allocations.remove(0).into();
        let log = Log::new(&Searched::new(&Site::new(east()), &allocation), "main".into(), "stdout");
        let since = Time::parse("2026-01-05T17:00:00Z");
        let search = Search { allocations: Vec::new(), pattern: pattern("req-1").ok(), since, limit: 0 };
        for frame in [1, 7, 100_000] {
            let (mut scan, mut found) = (Scan::new(&search, &log), LineBuffer::default());
            text.as_bytes().chunks(frame).flat_map(|bytes| scan.take_in(bytes)).for_each(|line| found.push(line));
            scan.finish(&mut found);
            assert_eq!((found.lines.len(), scan.too_old), (2, 1));
            assert!(found.lines.iter().all(|line| Some(line.order) == Time::parse("2026-01-05T17:00:01Z")));
            assert!(found.lines[1].raw.starts_with("…日") && found.lines[1].raw.ends_with("req-1 deep"));
        }
    }
}
