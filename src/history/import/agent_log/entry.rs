//! A log line that the console understands, and what it has to say of a whole file.

use crate::history::prelude::*;

#[derive(Clone, PartialEq)]
pub struct LogEntry {
    pub at: Time,
    pub server: Text,
    pub provider: Provider,
    /// From its last start-up banner.
    pub region: Option<Text>,
    pub event: LogEvent,
    /// The server logged it as the leader, but had already lost the leadership.
    pub is_void: bool,
}

#[derive(Clone, Default)]
pub struct FileSummary {
    pub name: Text,
    pub lines: usize,
    pub unread: usize,
    /// Lines whose time has no zone, and was taken as UTC.
    pub zoneless: usize,
    pub servers: BTreeSet<Text>,
    /// Some lines name no host, so their server is known only by the file's name.
    pub is_named_by_path: bool,
}
