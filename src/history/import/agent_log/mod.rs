//! Merges the logs of several agents, has the engine's rules judge them, and groups their warnings and errors.

mod entry;
mod file_names;
mod hindsight;
mod inputs;
mod line;
mod message;
mod reader;
#[cfg(test)]
mod tests;
mod timeline;

use self::entry::{FileSummary, LogEntry};
pub use self::reader::AgentLogs;
use self::reader::Origin;
use crate::history::prelude::*;

pub struct LogReport {
    /// Worst first.
    pub findings: Vec<Arc<Finding>>,
    /// When, on which server, and what.
    pub timeline: Vec<(Time, Text, String)>,
    /// With the server that logged each.
    pub patterns: Vec<(Text, LogPattern)>,
    /// Lines that were not grouped, because their agent had too many patterns.
    pub ungrouped: usize,
    pub files: Vec<FileSummary>,
}

impl AgentLogs {
    /// `None` if no log was read.
    pub fn report(self, tunings: &Tunings) -> Option<LogReport> {
        if self.lines() == 0 {
            return None;
        }
        let paths = self
            .hosts
            .keys()
            .filter_map(|origin| if let Origin::Path(path) = origin { Some(path.clone()) } else { None });
        let paths: BTreeSet<_> = paths.collect();
        let name = |origin: &Origin| match origin {
            Origin::Host(name) => name.clone(),
            Origin::Path(path) => file_names::server_name(path, &paths),
        };
        let (mut entries, mut patterns, mut ungrouped) = (Vec::new(), Vec::new(), 0);
        for (origin, log) in self.hosts {
            let server = name(&origin);
            entries.extend(log.entries.into_iter().map(|entry| LogEntry { server: server.clone(), ..entry }));
            ungrouped += log.patterns.left_out;
            patterns.extend(log.patterns.sorted().into_iter().map(|pattern| (server.clone(), pattern)));
        }
        entries.sort_by_key(|each| each.at);
        // Two files of one server may overlap.
        entries.dedup();
        hindsight::correct(&mut entries);
        let files = self.files.into_iter().map(|(file, origins)| FileSummary {
            servers: origins.iter().map(name).collect(),
            is_named_by_path: origins.iter().any(|origin| matches!(origin, Origin::Path(_))),
            ..file
        });
        Some(LogReport {
            findings: inputs::findings(&entries, tunings),
            timeline: timeline::timeline(&entries),
            patterns,
            ungrouped,
            files: files.collect(),
        })
    }
}
