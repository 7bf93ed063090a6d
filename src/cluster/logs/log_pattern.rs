//! Groups an agent's warnings and errors by what stays the same in them.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::cluster::{AgentLine, ErrorClass, Level, Text, Time, addresses_in, explain, quote};

/// Lines of further patterns are counted, and not kept.
const MOST_PATTERNS: usize = 2000;
/// Only so many bytes of a message decide its pattern.
const COMPARED: usize = 400;

/// An address stays, since it names whom the line is about. A port that the kernel picked has five digits.
static VARYING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?-u)(\b(?:\d{1,3}\.){3}\d{1,3}(?::\d{1,4}\b)?)|\b[0-9a-f]{8}(?:-[0-9a-f]{4,12})*\b|\d[\d.]*(?:[hmn]?s|[hm])?").ok()
});

/// Lines that are closer together than this are of one attempt.
const ONE_ATTEMPT: Duration = Duration::from_millis(100);
/// A failed request is its sender's trouble, and often this console's own. A failed check is its service's.
const ABOUT_OTHERS: [&str; 3] = ["http: ", "agent.http: ", "agent: Check "];

/// Recordings store it as it is, so no field may be renamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct LogPattern {
    /// The first of its lines, with secrets masked. UUIDs are still in it.
    pub example: Text,
    pub count: usize,
    /// Otherwise it is a warning.
    pub is_error: bool,
    pub is_known: bool,
    pub is_about_others: bool,
    pub is_of_a_connection: bool,
    /// Of the addresses in it.
    pub hosts: Vec<Text>,
    pub first: Time,
    pub last: Time,
    /// How often it has come again after a pause, and the latest such pause.
    pub repeats: usize,
    pub pause: Duration,
}

/// What an agent has logged as warnings and errors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentWarnings {
    pub patterns: Vec<LogPattern>,
    /// The stretch of its log that was read.
    pub from: Time,
    pub to: Time,
    /// When it won elections. Only a past log has those.
    pub wins: Vec<Time>,
}

impl AgentWarnings {
    pub fn without_quotes(&self) -> Self {
        let patterns = self.patterns.iter().map(|pattern| LogPattern { example: Text::default(), ..pattern.clone() });
        Self { patterns: patterns.collect(), wins: self.wins.clone(), ..*self }
    }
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
            let pause = line.at.since(known.last);
            if pause > ONE_ATTEMPT {
                (known.repeats, known.pause) = (known.repeats + 1, pause);
            }
            (known.count, known.first, known.last) =
                (known.count + 1, known.first.min(line.at), known.last.max(line.at));
        } else if self.patterns.len() < MOST_PATTERNS {
            let pattern = LogPattern {
                example: quote(&line.message),
                count: 1,
                is_error: line.level == Level::Error,
                is_known: explain(&line.message).is_some(),
                is_about_others: ABOUT_OTHERS.iter().any(|module| line.message.starts_with(module)),
                is_of_a_connection: ErrorClass::of(&line.message).is_of_a_connection(),
                hosts: addresses_in(start).map(|(host, _)| host).collect(),
                first: line.at,
                last: line.at,
                ..LogPattern::default()
            };
            self.patterns.insert(key.into_owned(), pattern);
        } else {
            self.left_out += 1;
        }
    }

    pub fn forget_before(&mut self, time: Time) {
        self.patterns.retain(|_, pattern| pattern.last >= time);
    }

    /// Errors before warnings, and the most frequent first.
    pub fn sorted(&self) -> Vec<LogPattern> {
        let mut all: Vec<LogPattern> = self.patterns.values().cloned().collect();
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
        let counts: Vec<_> = patterns.sorted().iter().map(|each| (each.count, each.is_error)).collect();
        assert_eq!(counts, [(2, true), (1, true), (2, false)]);
    }
}
