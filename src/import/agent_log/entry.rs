//! A log line that the console understands, and a count of those that it does not.

use crate::model::{LogEvent, Text, Time};

pub struct LogEntry {
    pub at: Time,
    /// The host of a journald or syslog prefix, or else the file's name.
    pub server: Text,
    /// From its last start-up banner.
    pub region: Option<Text>,
    pub event: LogEvent,
    /// An expired heartbeat that marked no node down, because the server had already lost the leadership.
    pub is_void: bool,
}

#[derive(Clone, Default)]
pub struct FileSummary {
    pub name: Text,
    pub lines: usize,
    pub unread: usize,
    /// Lines whose time has no zone, and was taken as UTC.
    pub zoneless: usize,
}
