//! Merges the logs of several Nomad servers, and has the engine's rules judge them.

mod entry;
mod inputs;
mod line;
mod message;
#[cfg(test)]
mod tests;
mod timeline;

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use entry::{FileSummary, LogEntry};

use self::line::Parsed;
use crate::model::{Finding, LogEvent, Tunings, decoded, seconds};

pub struct LogReport {
    /// Worst first.
    pub findings: Vec<Arc<Finding>>,
    /// When, on which server, and what.
    pub timeline: Vec<(Time, Text, String)>,
    pub files: Vec<FileSummary>,
}
use crate::model::{Text, Time};

/// The rest of a longer line counts as unread.
const LONGEST_LINE: u64 = 1 << 20;
const MOST_ENTRIES: usize = 1_000_000;

#[derive(Default)]
pub struct AgentLogs {
    entries: Vec<LogEntry>,
    files: Vec<FileSummary>,
}

impl AgentLogs {
    /// Returns whether any line of it was a log line.
    pub fn read(&mut self, name: &str, content: impl Read) -> io::Result<bool> {
        let (mut summary, mut content, mut bytes) = (
            FileSummary { name: name.into(), ..FileSummary::default() },
            BufReader::new(decoded(content).take(super::limit::LARGEST_INPUT)),
            Vec::new(),
        );
        let (mut regions, mut is_log): (HashMap<Text, Text>, bool) = (HashMap::new(), false);
        loop {
            bytes.clear();
            match content.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes) {
                Ok(0) => break,
                Ok(_) => summary.lines += 1,
                // What came before the cut in a packed log still counts.
                Err(_) if is_log => {
                    summary.unread += 1;
                    break;
                }
                Err(error) => return Err(error),
            }
            let (host, parsed) = line::parse(&String::from_utf8_lossy(&bytes));
            let server = host.unwrap_or_else(|| summary.name.clone());
            match parsed {
                Parsed::Entry { at, zoned, message } => {
                    (is_log, summary.zoneless) = (true, summary.zoneless + usize::from(!zoned));
                    let event = message::event_in(&message);
                    if self.entries.len() < MOST_ENTRIES {
                        self.entries.extend(event.map(|event| LogEntry {
                            at,
                            region: regions.get(&server).cloned(),
                            server,
                            event,
                            is_void: false,
                        }));
                    } else {
                        summary.unread += usize::from(event.is_some());
                    }
                }
                Parsed::Region(region) => drop(regions.insert(server, region)),
                Parsed::Banner => {}
                Parsed::Unread => summary.unread += 1,
            }
        }
        self.files.push(summary);
        Ok(is_log)
    }

    /// `None` if no log was read.
    pub fn report(mut self, tunings: &Tunings) -> Option<LogReport> {
        self.entries.sort_by_key(|each| each.at);
        // A leader that was frozen wakes to find every timer run out, and learns at once that it no longer leads.
        let mut next_step_down: HashMap<Text, Time> = HashMap::new();
        for entry in self.entries.iter_mut().rev() {
            match entry.event {
                LogEvent::SteppedDown => drop(next_step_down.insert(entry.server.clone(), entry.at)),
                LogEvent::HeartbeatExpired(_) => {
                    entry.is_void =
                        next_step_down.get(&entry.server).is_some_and(|at| at.since(entry.at) <= seconds(2));
                }
                _ => {}
            }
        }
        (!self.files.is_empty()).then(|| LogReport {
            findings: inputs::findings(&self.entries, tunings),
            timeline: timeline::timeline(&self.entries),
            files: self.files,
        })
    }
}
