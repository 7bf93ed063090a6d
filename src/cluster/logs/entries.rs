//! Splits a task's log into entries, of which a stack trace is one, and groups those by their shape.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::cluster::{Gravity, Shape, Time, error_line, is_stack_frame, is_text};

/// Entries of further shapes are left out.
const MOST_GROUPS: usize = 300;

static STAMP: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"^.{0,80}?(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d:\d\d:\d\d(?:[.,]\d{1,9})?)(Z|[+-]\d\d:?\d\d)?").ok()
});

/// Nomad keeps no times for a log, so only a line itself can tell. With no zone it is taken for UTC.
pub fn stamp_of(line: &str) -> Option<Time> {
    let found = STAMP.as_ref()?.captures(line)?;
    let zone = found.get(5).map_or("Z", |zone| zone.as_str());
    Time::parse(&format!("{}-{}-{}T{}{zone}", &found[1], &found[2], &found[3], &found[4]))
}

/// Without a time at its start, which says nothing where the line is quoted as a cause.
pub fn without_stamp(line: &str) -> &str {
    let found = STAMP
        .as_ref()
        .and_then(|pattern| pattern.captures(line))
        .filter(|found| found.get(1).is_some_and(|year| year.start() <= 1));
    let rest = found.and_then(|found| line.get(found.get(0)?.end()..));
    rest.map_or(line, |rest| rest.trim_start_matches([']', ':', ' ']).trim_start_matches("UTC "))
}

pub struct LogEntry {
    /// Of a stack trace, the line that states the error. It has yet to be masked.
    pub line: String,
    pub shape: Shape,
    pub at: Option<Time>,
}

/// The lines must have lost their colours.
pub fn entries<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<LogEntry> {
    let mut blocks: Vec<Vec<&str>> = Vec::new();
    // Python states the error below its frames, at the margin.
    let mut awaits_error = false;
    for line in lines.into_iter().filter(|line| is_text(line) && !line.trim().is_empty()) {
        let is_indented = line.starts_with(char::is_whitespace);
        let goes_on = is_indented || awaits_error || line.starts_with("Caused by") || is_stack_frame(line);
        awaits_error = line.starts_with("Traceback") || (awaits_error && is_indented);
        match blocks.last_mut().filter(|_| goes_on && stamp_of(line).is_none()) {
            Some(block) => block.push(line),
            None => blocks.push(vec![line]),
        }
    }
    let entry = |block: Vec<&str>| {
        let head = block.first()?;
        let error = (block.len() > 1).then(|| error_line(&block.join("\n"))).flatten();
        let line = error.filter(|(_, gravity)| *gravity > Gravity::None).map_or((*head).to_owned(), |(line, _)| line);
        Some(LogEntry { shape: Shape::of(&line), line, at: stamp_of(head) })
    };
    blocks.into_iter().filter_map(entry).collect()
}

/// The positions of the entries that are alike, in the order in which each shape first came.
pub fn grouped(entries: &[LogEntry]) -> Vec<Vec<usize>> {
    let (mut groups, mut known): (Vec<Vec<usize>>, HashMap<&Shape, Option<usize>>) = Default::default();
    for (position, LogEntry { shape, .. }) in entries.iter().enumerate() {
        let place = known.entry(shape).or_insert_with(|| {
            let alike = groups.iter().position(|group| entries[group[0]].shape.is_like(shape));
            alike.or((groups.len() < MOST_GROUPS).then_some(groups.len()))
        });
        match place.map(|place| groups.get_mut(place)) {
            Some(Some(group)) => group.push(position),
            Some(None) => groups.push(vec![position]),
            None => {}
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::entries;

    #[test]
    fn a_stack_trace_is_one_entry_and_is_known_by_its_error() {
        let log = "2027-01-02 09:14:03,120 ERROR order 7 failed\nTraceback (most recent call last):\n  File \"a.py\", line 3, in f\n    \
                   read()\nKeyError: 'price'\nserved\njava.io.IOException: write failed\n\tat a.B.c(B.java:1)\n\
                   Caused by: java.net.SocketException: Broken pipe\n\t... 3 more\nserved";
        let found = entries(log.lines());
        assert_eq!(
            found.iter().map(|entry| &*entry.line).collect::<Vec<_>>(),
            ["KeyError: 'price'", "served", "Caused by: java.net.SocketException: Broken pipe", "served"]
        );
        assert_eq!(found[0].at.map(crate::cluster::Time::clock).as_deref(), Some("09:14:03"));
    }
}
