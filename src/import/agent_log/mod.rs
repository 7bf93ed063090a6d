//! Merges the logs of several Nomad servers into one explained story.

mod line;
mod sign;
mod story;

use std::collections::HashMap;
use std::io;
use std::io::{BufRead, BufReader, Read};

use self::line::Parsed;
use self::sign::Sign;
pub use self::story::Story;
use crate::model::{Text, Time};

/// The rest of a longer line counts as unread.
const LONGEST_LINE: u64 = 1 << 20;
const MOST_SIGNS: usize = 1_000_000;

pub struct Sighting {
    at: Time,
    /// The host of a journald or syslog prefix, or else the file's name.
    server: Text,
    /// From its last start-up banner.
    region: Option<Text>,
    sign: Sign,
}

#[derive(Clone, Default)]
pub struct Tally {
    pub name: Text,
    pub lines: usize,
    pub unread: usize,
    /// Lines whose time has no zone, and was taken as UTC.
    pub zoneless: usize,
}

#[derive(Default)]
pub struct AgentLogs {
    sightings: Vec<Sighting>,
    files: Vec<Tally>,
}

impl AgentLogs {
    /// Returns whether any line of it was a log line.
    pub fn read(&mut self, name: &str, content: impl Read) -> io::Result<bool> {
        let (mut tally, mut content, mut bytes) = (
            Tally { name: name.into(), ..Tally::default() },
            BufReader::new(content.take(super::limit::LARGEST_INPUT)),
            Vec::new(),
        );
        let (mut regions, mut is_log): (HashMap<Text, Text>, bool) = (HashMap::new(), false);
        loop {
            bytes.clear();
            match content.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes) {
                Ok(0) => break,
                Ok(_) => tally.lines += 1,
                // What came before the cut in a packed log still counts.
                Err(_) if is_log => {
                    tally.unread += 1;
                    break;
                }
                Err(error) => return Err(error),
            }
            let (host, parsed) = line::parse(&String::from_utf8_lossy(&bytes));
            let server = host.unwrap_or_else(|| tally.name.clone());
            match parsed {
                Parsed::Entry { at, zoned, message } => {
                    (is_log, tally.zoneless) = (true, tally.zoneless + usize::from(!zoned));
                    let sign = Sign::in_message(&message);
                    if self.sightings.len() < MOST_SIGNS {
                        self.sightings.extend(sign.map(|sign| Sighting {
                            at,
                            region: regions.get(&server).cloned(),
                            server,
                            sign,
                        }));
                    } else {
                        tally.unread += usize::from(sign.is_some());
                    }
                }
                Parsed::Region(region) => drop(regions.insert(server, region)),
                Parsed::Banner => {}
                Parsed::Unread => tally.unread += 1,
            }
        }
        self.files.push(tally);
        Ok(is_log)
    }

    /// `None` if no log was read.
    pub fn story(mut self) -> Option<Story> {
        self.sightings.sort_by_key(|each| each.at);
        (!self.files.is_empty()).then(|| Story::of(&self.sightings, self.files))
    }
}
