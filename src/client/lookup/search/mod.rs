//! Searches the log files that the clients still hold, within a limit of bytes, and says what it left out.

mod files;
mod gaps;
mod scan;

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use regex::{Regex, RegexBuilder};
use tokio::sync::watch;

use self::files::{Log, share_out};
pub use self::gaps::Gap;
use self::scan::Scan;
use super::line_buffer::Label;
use super::{Connections, LineBuffer};
use crate::client::api::Result;
use crate::client::api::nomad::Origin;
use crate::cluster::{Allocation, Site, SiteId, Time};

/// Every byte passes through a server.
pub const DEFAULT_LIMIT: usize = 64 << 20;
/// Each takes a request for its list of files, and one for each log.
const MOST_ALLOCATIONS: usize = 500;
const AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Searched {
    site: SiteId,
    allocation: Arc<Allocation>,
    is_node_down: bool,
}

#[derive(Clone)]
pub struct Search {
    /// Those that come first are searched if there are too many.
    pub allocations: Vec<Searched>,
    pub pattern: Option<Regex>,
    pub since: Option<Time>,
    /// In bytes, for all logs together.
    pub limit: usize,
}

/// A copy costs little, so it is also the progress.
#[derive(Clone, Default)]
pub struct Found {
    pub lines: LineBuffer,
    pub bytes_read: usize,
    pub bytes_to_read: usize,
    pub allocations: usize,
    pub gaps: Vec<Gap>,
    pub is_complete: bool,
}

impl Searched {
    pub fn new(region: &Site, allocation: &Arc<Allocation>) -> Self {
        let is_node_down = region.workload.nodes.get(&allocation.node).is_some_and(|node| node.is_down());
        Self { site: region.id.clone(), allocation: Arc::clone(allocation), is_node_down }
    }
}

/// Case counts only where the pattern has a capital letter.
///
/// # Errors
/// If it is no regular expression.
pub fn pattern(expression: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(expression).case_insensitive(!expression.contains(char::is_uppercase)).build()
}

/// `3fa2c1d9 main err`. The task is named only where there are several.
pub fn label(short_id: Option<&str>, allocation: &Allocation, task: &str, is_stderr: bool) -> Label {
    let parts = [short_id, (allocation.tasks().len() != 1).then_some(task), is_stderr.then_some("err")];
    let text = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    Label { text: text.into(), is_stderr, allocation: short_id.unwrap_or_default().into() }
}

impl Search {
    pub async fn run(mut self, connections: &Connections, found: &watch::Sender<Found>) {
        let left_out = self.allocations.drain(MOST_ALLOCATIONS.min(self.allocations.len())..).len();
        let listing = self.allocations.clone().into_iter().map(|each| files::list(connections, each, self.since));
        let (mut logs, mut gaps): (Vec<Log>, Vec<Gap>) = Default::default();
        for (own_logs, own_gaps) in stream::iter(listing).buffered(AT_ONCE).collect::<Vec<_>>().await {
            logs.extend(own_logs);
            gaps.extend(own_gaps);
        }
        gaps.extend((left_out > 0).then_some(Gap::Allocations(left_out)));
        share_out(&mut logs, self.limit);
        found.send_modify(|found| {
            (found.gaps, found.allocations) = (gaps, self.allocations.len());
            found.bytes_to_read = logs.iter().map(|log| log.share).sum();
        });
        let search = &self;
        let read = |log: Log| async move {
            let mut scan = Scan::new(search, &log);
            let outcome = read(connections, &log, &mut scan, found).await;
            found.send_modify(|found| {
                scan.finish(&mut found.lines);
                found.gaps.extend(scan.gaps());
                found.gaps.extend(outcome.err().map(|failure| Gap::Unread(log.label.text.clone(), failure)));
            });
        };
        stream::iter(logs).for_each_concurrent(AT_ONCE, read).await;
        found.send_modify(|found| found.is_complete = true);
    }
}

async fn read(connections: &Connections, log: &Log, scan: &mut Scan<'_>, found: &watch::Sender<Found>) -> Result<()> {
    let (origin, offset) = log.size.map_or((Origin::End, log.share), |size| (Origin::Start, size - log.share));
    let (region, id) = (connections.region(&log.of.site)?, &log.of.allocation.id);
    let mut tail = region.log_from(id, &log.task, log.stream, origin, offset).await?;
    // A task may write faster than its log is read.
    while scan.bytes_read < log.share
        && let Some(bytes) = tail.frame().await?
    {
        let lines = scan.take_in(&bytes);
        found.send_modify(|found| {
            found.bytes_read += bytes.len();
            for line in lines {
                found.lines.push(line);
            }
        });
    }
    Ok(())
}
