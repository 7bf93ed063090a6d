//! Groups an agent's warnings and errors by what stays the same in them.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::cluster::{AgentLine, Level, Text, Time, quote};

/// Lines of further patterns are counted, and not kept.
const MOST_PATTERNS: usize = 2000;
/// Only so many bytes of a message decide its pattern.
const COMPARED: usize = 400;

/// An address stays, since it names whom the line is about. A port that the kernel picked has five digits.
static VARYING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?-u)(\b(?:\d{1,3}\.){3}\d{1,3}(?::\d{1,4}\b)?)|\b[0-9a-f]{8}(?:-[0-9a-f]{4,12})*\b|\d[\d.]*(?:[hmn]?s|[hm])?").ok()
});

/// Recordings store it as it is, so no field may be renamed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogPattern {
    /// The first of its lines, with secrets masked. UUIDs are still in it.
    pub example: Text,
    pub count: usize,
    /// Otherwise it is a warning.
    pub is_error: bool,
    pub first: Time,
    pub last: Time,
}

#[derive(Default)]
pub struct LogPatterns {
    patterns: HashMap<String, LogPattern>,
    pub left_out: usize,
}

impl LogPatterns {
    /// Lines below the level of a warning are ignored.
    pub fn add(&mut self, line: &AgentLine) {
        let Some(varying) = VARYING.as_ref().filter(|_| line.level >= Level::Warning) else { return };
        let start = &line.message[..line.message.floor_char_boundary(COMPARED)];
        let key =
            varying.replace_all(start, |found: &Captures| found.get(1).map_or("#", |kept| kept.as_str()).to_owned());
        if let Some(known) = self.patterns.get_mut(&*key) {
            (known.count, known.first, known.last) =
                (known.count + 1, known.first.min(line.at), known.last.max(line.at));
        } else if self.patterns.len() < MOST_PATTERNS {
            let (example, is_error) = (quote(&line.message), line.level == Level::Error);
            self.patterns
                .insert(key.into_owned(), LogPattern { example, count: 1, is_error, first: line.at, last: line.at });
        } else {
            self.left_out += 1;
        }
    }

    /// Errors before warnings, and the most frequent first.
    pub fn into_sorted(self) -> Vec<LogPattern> {
        let mut all: Vec<LogPattern> = self.patterns.into_values().collect();
        all.sort_by(|a, b| (b.is_error, b.count, &a.example).cmp(&(a.is_error, a.count, &b.example)));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_differ_only_in_ids_and_numbers_are_one_pattern() {
        let mut patterns = LogPatterns::default();
        for line in [
            "[ERROR] raft: failed to heartbeat: peer=10.0.0.2:8300 backoff=10ms from=10.0.0.1:50123",
            "[ERROR] raft: failed to heartbeat: peer=10.0.0.2:8300 backoff=1.28s from=10.0.0.1:41000",
            "[ERROR] raft: failed to heartbeat: peer=10.0.0.3:8300 backoff=10ms from=10.0.0.1:50123",
            "[WARN]  client: slow: alloc_id=aaaaaaaa-0000-4000-8000-00000000000a",
            "[WARN]  client: slow: alloc_id=bbbbbbbb-0000-4000-8000-00000000000b",
            "[INFO]  client: started",
        ] {
            patterns.add(&AgentLine::find(&format!("2026-01-05T17:00:00Z {line}")).unwrap().1);
        }
        let counts: Vec<_> = patterns.into_sorted().iter().map(|each| (each.count, each.is_error)).collect();
        assert_eq!(counts, [(2, true), (1, true), (2, false)]);
    }
}
