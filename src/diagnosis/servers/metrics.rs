//! Keeps the servers' metrics current for the rules that judge them.

use super::askable;
use crate::client::resources::metrics::Metrics;
use crate::diagnosis::prelude::*;

const AT_REST: Duration = seconds(30);
/// An agent sums its metrics up every ten seconds.
const IN_DOUBT: Duration = seconds(5);
const AFTER_FAILURE: Duration = seconds(120);
/// Of the intervals that were read, how many of the latest count.
const RECENT: usize = 3;

/// A figure that was past its limit in the latest interval that has it.
pub struct Excess {
    pub figure: u64,
    /// So it was in the one before.
    pub has_lasted: bool,
}

impl Excess {
    pub fn of(intervals: &[ServerMetrics], limit: u64, figure: impl Fn(&ServerMetrics) -> Option<u64>) -> Option<Self> {
        let mut recent = intervals.iter().rev().take(RECENT).filter_map(figure);
        let figure = recent.next().filter(|figure| *figure >= limit)?;
        Some(Self { figure, has_lasted: recent.next().is_some_and(|before| before >= limit) })
    }

    /// One interval makes a suspicion, which waits for the next. That is read as soon as there is one.
    pub fn flag(&self, cx: &Context, verdict: &mut Verdict, server: &Text, signal: Signal) {
        verdict.keep_reading(cx, Priority::Servers, Query::Metrics(server.clone()), (IN_DOUBT, AFTER_FAILURE));
        verdict.flag(Signal { extra_grace: if self.has_lasted { Duration::ZERO } else { seconds(3600) }, ..signal });
    }
}

pub fn latest<'a>(site: &'a Site, server: &Text) -> &'a [ServerMetrics] {
    Metrics::latest(site, server.clone()).map_or(&[], |(_, intervals)| intervals)
}

/// Each server that can be asked, with its intervals.
pub fn of_servers<'a>(cx: &Context<'a>, verdict: &mut Verdict) -> Vec<(Server, &'a [ServerMetrics])> {
    let servers = askable(cx, verdict);
    for server in &servers {
        let query = Query::Metrics(server.address.clone());
        if let Some(failure) = verdict.keep_reading(cx, Priority::Servers, query, (AT_REST, AFTER_FAILURE)) {
            verdict.unknown_about(&server.address, format!("a server's metrics: {failure}"));
        }
    }
    servers.into_iter().map(|server| (server.clone(), latest(cx.site, &server.address))).collect()
}
