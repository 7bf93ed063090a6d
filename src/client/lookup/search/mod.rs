//! Searches the log files that the clients still hold, within a limit of bytes, and says what it left out.

mod files;
mod gaps;
mod request;
mod scan;

use futures_util::{StreamExt, stream};
use tokio::sync::watch;

use self::files::{Log, share_out};
use self::gaps::MOST_ALLOCATIONS;
pub use self::gaps::{Found, Gap};
pub use self::request::{Search, Searched, label, pattern};
use self::scan::Scan;
use super::Connections;
use crate::client::api::Result;
use crate::client::api::nomad::Origin;

/// Every byte passes through a server.
pub const DEFAULT_LIMIT: usize = 64 << 20;
const AT_ONCE: usize = 4;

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
