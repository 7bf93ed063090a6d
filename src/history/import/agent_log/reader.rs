//! Reads log files, and sorts their lines by the agent that wrote them.

use super::entry::{FileSummary, LogEntry};
use super::file_names::without_rotation;
use super::line::{self, Parsed};
use super::message;
use crate::history::import::limit::LARGEST_INPUT;
use crate::history::prelude::*;

/// The rest of a longer line counts as unread.
const LONGEST_LINE: u64 = 1 << 20;
/// A file with no log line in so many bytes is no log.
const SEARCHED: usize = 1 << 20;
/// A server hears of the other members within this time of its start.
const JOINING: Duration = seconds(10);
const MOST_ENTRIES: usize = 1_000_000;
/// Lines of further hosts count as unread.
const MOST_AGENTS: usize = 2000;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Host(Text),
    Path(PathBuf),
}

/// All that one machine has logged.
#[derive(Default)]
pub struct HostLog {
    /// Their `server` is filled in once all paths are known.
    pub entries: Vec<LogEntry>,
    pub patterns: LogPatterns,
    /// Of its latest line that showed it. A journal may hold both.
    provider: Provider,
    sites: BTreeMap<Provider, Text>,
    has_just_started: bool,
    /// The first server that it announced after its start, which is itself.
    itself: Option<LogEntry>,
}

impl HostLog {
    fn add(&mut self, line: &AgentLine, has_room: bool) {
        self.patterns.add(line);
        self.provider = message::provider_of(&line.message).unwrap_or(self.provider);
        if message::is_start(&line.message) {
            (self.has_just_started, self.itself) = (true, None);
        }
        // Past this, another name at its address is rather that of a later start whose first lines are missing.
        self.itself.take_if(|itself| line.at.since(itself.at) > JOINING);
        let (region, provider) = (self.sites.get(&self.provider).cloned(), self.provider);
        let entry = |event| LogEntry {
            at: line.at,
            server: Text::default(),
            provider,
            region: region.clone(),
            event,
            is_void: false,
        };
        let event = message::event_in(&line.message);
        if matches!(event, Some(LogEvent::Announced { .. })) && std::mem::take(&mut self.has_just_started) {
            self.itself = event.clone().map(entry);
        } else if let Some(former) = self.former_name(&line.message, event.as_ref()) {
            self.entries.extend(has_room.then_some(former));
        }
        self.entries.extend(event.filter(|_| has_room).map(entry));
    }

    /// Gossip tells a server that has moved of its old name only after it has announced the new one.
    fn former_name(&self, message: &str, event: Option<&LogEvent>) -> Option<LogEntry> {
        let itself = self.itself.as_ref()?;
        let LogEvent::Announced { name: own, address } = &itself.event else { return None };
        let without_region = |name: &Text| name.rsplit_once('.').map(|(name, _)| name.to_owned());
        let name = match (event, message::joined(message)) {
            (Some(LogEvent::Announced { name, address: other }), _) if other == address => name.clone(),
            (_, Some((name, host))) if host == host_of(address) && without_region(&name) == without_region(own) => name,
            _ => return None,
        };
        let event = LogEvent::Announced { name: name.clone(), address: address.clone() };
        (name != *own).then(|| LogEntry { at: itself.at - seconds(1), event, ..itself.clone() })
    }
}

#[derive(Default)]
pub struct AgentLogs {
    /// What the user has said: the server of a file, or of the files in a folder.
    pub named: Vec<(Text, PathBuf)>,
    pub(super) hosts: BTreeMap<Origin, HostLog>,
    pub(super) files: Vec<(FileSummary, Vec<Origin>)>,
    entries: usize,
}

impl AgentLogs {
    /// Returns whether it is a log. An empty file is one, since a set of logs often has one.
    pub fn read(&mut self, path: &Path, content: impl Read) -> io::Result<bool> {
        let mut summary = FileSummary { name: Text::new(&path.to_string_lossy()), ..FileSummary::default() };
        let mut content = BufReader::new(decoded(content).take(LARGEST_INPUT));
        let named = self.named.iter().find(|(_, own)| path.starts_with(own)).map(|(name, _)| name.clone());
        let mut unnamed = Origin::Path(without_rotation(path));
        let (mut bytes, mut origins, mut searched, mut is_log) = (Vec::new(), Vec::new(), 0, false);
        while is_log || searched < SEARCHED {
            bytes.clear();
            match content.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes) {
                Ok(0) => break,
                Ok(length) => searched += length,
                // What came before the cut in a packed log still counts.
                Err(_) if is_log => {
                    summary.unread += 1;
                    break;
                }
                Err(error) => return Err(error),
            }
            for text in String::from_utf8_lossy(&bytes).trim_end().split('\r') {
                summary.lines += 1;
                let (host, parsed) = line::parse(text);
                let origin = named.clone().or(host).map_or_else(|| unnamed.clone(), Origin::Host);
                let has_room = self.hosts.len() < MOST_AGENTS || self.hosts.contains_key(&origin);
                match parsed {
                    Parsed::Entry(line) if has_room => {
                        (is_log, summary.zoneless) = (true, summary.zoneless + usize::from(!line.has_zone));
                        origins.extend((!origins.contains(&origin)).then(|| origin.clone()));
                        let log = self.hosts.entry(origin).or_default();
                        let before = log.entries.len();
                        log.add(&line, self.entries < MOST_ENTRIES);
                        summary.unread += usize::from(self.entries >= MOST_ENTRIES);
                        self.entries += log.entries.len() - before;
                    }
                    Parsed::Site(provider, name) if has_room => {
                        let log = self.hosts.entry(origin).or_default();
                        (log.provider, _) = (provider, log.sites.insert(provider, name));
                    }
                    Parsed::Heading(name) if name.contains(".log") => {
                        unnamed = Origin::Path(without_rotation(Path::new(&*name)));
                    }
                    Parsed::Heading(name) => unnamed = Origin::Host(name),
                    Parsed::Banner => {}
                    _ => summary.unread += 1,
                }
            }
        }
        let is_log = is_log || summary.lines == 0;
        self.files.extend(is_log.then_some((summary, origins)));
        Ok(is_log)
    }

    pub fn lines(&self) -> usize {
        self.files.iter().map(|(file, _)| file.lines).sum()
    }
}
