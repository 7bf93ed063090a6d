//! Which logs an allocation has, and how much of each is read.

use std::collections::BTreeMap;

use super::gaps::Gap;
use super::request::{Searched, label};
use crate::client::api::nomad::DirectoryEntry;
use crate::client::lookup::Connections;
use crate::client::lookup::line_buffer::Label;
use crate::cluster::{FailureKind, Text, Time};

const STREAMS: [&str; 2] = ["stdout", "stderr"];

/// The files `TASK.STREAM.N`, which Nomad serves as one.
pub struct Log {
    pub of: Searched,
    pub task: Text,
    pub stream: &'static str,
    pub label: Label,
    /// `None` if the token may read logs, and may not list files.
    pub size: Option<usize>,
    /// Of its files, those that were last written before the time asked for.
    too_old: usize,
    /// How many bytes of its end are read.
    pub share: usize,
}

impl Log {
    pub fn new(of: &Searched, task: Text, stream: &'static str) -> Self {
        let label = label(Some(of.allocation.id.short()), &of.allocation, &task, stream == "stderr");
        Self { of: of.clone(), task, stream, label, size: None, too_old: 0, share: 0 }
    }

    fn wanted(&self) -> usize {
        self.size.map_or(usize::MAX, |size| size - self.too_old)
    }

    /// The bytes that the limit leaves out, if that is known.
    pub fn cut_off(&self) -> Option<usize> {
        self.size.map(|_| self.wanted() - self.share)
    }
}

fn parse(name: &str) -> Option<(Text, &'static str, usize)> {
    let (rest, number) = name.rsplit_once('.')?;
    let (task, stream) = rest.rsplit_once('.')?;
    Some((task.into(), STREAMS.into_iter().find(|own| *own == stream)?, number.parse().ok()?))
}

pub async fn list(connections: &Connections, of: Searched, since: Option<Time>) -> (Vec<Log>, Vec<Gap>) {
    let (allocation, short) = (&of.allocation, Text::new(of.allocation.id.short()));
    if of.is_node_down {
        return (Vec::new(), vec![Gap::NodeDown(short)]);
    }
    match async { connections.region(&of.site)?.directory(&allocation.id, "alloc/logs").await }.await {
        Ok(entries) => from_files(&of, &entries, since),
        Err(failure) if failure.kind == FailureKind::Denied => {
            let tasks = allocation.tasks().iter();
            let logs = tasks.flat_map(|task| STREAMS.map(|stream| Log::new(&of, task.name.clone(), stream)));
            (logs.collect(), vec![Gap::Unlisted(short)])
        }
        Err(failure) => (Vec::new(), vec![Gap::Unread(short, failure)]),
    }
}

fn from_files(of: &Searched, entries: &[DirectoryEntry], since: Option<Time>) -> (Vec<Log>, Vec<Gap>) {
    let mut by_log: BTreeMap<_, BTreeMap<usize, &DirectoryEntry>> = BTreeMap::new();
    for (entry, (task, stream, number)) in entries.iter().filter_map(|entry| Some((entry, parse(&entry.name)?))) {
        by_log.entry((task, stream)).or_default().insert(number, entry);
    }
    let (mut logs, mut gaps) = (Vec::new(), Vec::new());
    gaps.extend(by_log.is_empty().then(|| Gap::NoFiles(of.allocation.id.short().into())));
    for ((task, stream), files) in by_log {
        let is_too_old = |file: &&&DirectoryEntry| since.zip(file.modified).is_some_and(|(since, at)| at < since);
        let log = Log {
            size: Some(files.values().map(|file| file.size).sum()),
            too_old: files.values().take_while(is_too_old).map(|file| file.size).sum(),
            ..Log::new(of, task, stream)
        };
        gaps.extend((!files.contains_key(&0) && log.too_old == 0).then(|| Gap::Rotated(log.label.text.clone())));
        logs.extend((log.wanted() > 0).then_some(log));
    }
    (logs, gaps)
}

/// Short logs are read whole, and the long ones get equal parts of what is left.
pub fn share_out(logs: &mut [Log], mut limit: usize) {
    logs.sort_by_key(Log::wanted);
    let count = logs.len();
    for (position, log) in logs.iter_mut().enumerate() {
        log.share = log.wanted().min(limit / (count - position));
        limit -= log.share;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::cluster::{Provider, SiteId};
    use crate::testing::TestCluster;

    fn logs_of(files: &[(&str, usize, i64)], since: Option<Time>) -> (Vec<Log>, Vec<Gap>) {
        let allocation = Arc::new(TestCluster::with_job(Provider::Nomad, 1).allocations[0].clone());
        let site = SiteId { cluster: "prod".into(), provider: Provider::Nomad, name: "east".into() };
        let entry = |(name, size, modified): &(&str, usize, i64)| DirectoryEntry {
            name: (*name).into(),
            is_directory: false,
            size: *size,
            mode: Text::default(),
            modified: Some(Time::from_millis(*modified)),
        };
        from_files(
            &Searched { site, allocation, is_node_down: false },
            &files.iter().map(entry).collect::<Vec<_>>(),
            since,
        )
    }

    #[test]
    fn short_logs_are_read_whole_and_long_ones_share_the_rest() {
        let files = [
            ("a.b.stdout.9", 500, 1),
            ("a.b.stdout.10", 500, 9),
            ("a.b.stderr.0", 10, 9),
            ("c.stdout.0", 900, 9),
            (".c.stdout.fifo", 0, 9),
        ];
        let shares = |since, limit| {
            let (mut logs, gaps) = logs_of(&files, since);
            share_out(&mut logs, limit);
            (logs.iter().map(|log| (log.share, log.cut_off().unwrap())).collect::<Vec<_>>(), gaps.len())
        };
        assert_eq!(shares(None, 810), (vec![(10, 0), (400, 500), (400, 600)], 1));
        assert_eq!(shares(Some(Time::from_millis(5)), 9000), (vec![(10, 0), (500, 0), (900, 0)], 0));
    }
}
