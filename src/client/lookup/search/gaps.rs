//! What a search has found and what it has left out, and the sentences for both.

use std::collections::BTreeMap;

use crate::client::lookup::LineBuffer;
use crate::cluster::{Failure, FailureKind, Text, counted, listed};

/// Each takes a request for its list of files, and one for each log.
pub const MOST_ALLOCATIONS: usize = 500;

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

/// Each text names an allocation, or one log of it.
#[derive(Clone, Debug)]
pub enum Gap {
    /// With the bytes that were left out, if that is known.
    Limit(Text, Option<usize>),
    Rotated(Text),
    NodeDown(Text),
    NoFiles(Text),
    Unlisted(Text),
    Unread(Text, Failure),
    Allocations(usize),
    /// Lines that match, and whose own time is before the one asked for.
    TooOld(usize),
    /// Lines that are shown although they may be older.
    Timeless(usize),
}

#[expect(clippy::cast_precision_loss, reason = "one decimal is shown")]
fn megabytes(bytes: usize) -> String {
    if bytes < 100 << 10 {
        format!("{} KiB", bytes.div_ceil(1 << 10))
    } else {
        format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
    }
}

impl Found {
    pub fn is_cut_by_the_limit(&self) -> bool {
        self.gaps.iter().any(|gap| matches!(gap, Gap::Limit(..)))
    }

    pub fn has_failed_reads(&self) -> bool {
        self.gaps.iter().any(|gap| matches!(gap, Gap::Unread(..) | Gap::NodeDown(_)))
    }

    pub fn summary(&self) -> String {
        let (lines, read) = (counted(self.lines.lines.len() + self.lines.dropped, "line"), megabytes(self.bytes_read));
        if self.is_complete {
            format!("{lines} in {read} of {} that Nomad still lists", counted(self.allocations, "allocation"))
        } else {
            format!("{lines} so far, in {read} of {}", megabytes(self.bytes_to_read))
        }
    }

    /// One sentence for each kind of gap.
    pub fn left_out(&self) -> Vec<String> {
        let mut names_by_reason: BTreeMap<String, Vec<&Text>> = BTreeMap::new();
        let cut: usize =
            self.gaps.iter().filter_map(|gap| if let Gap::Limit(_, bytes) = gap { *bytes } else { None }).sum();
        let (mut allocations, mut too_old, mut timeless) = (0, 0, 0);
        for gap in &self.gaps {
            let mut add = |name, reason: &str| names_by_reason.entry(reason.into()).or_default().push(name);
            match gap {
                Gap::Limit(name, Some(_)) => add(name, &format!("the oldest {}, past the limit", megabytes(cut))),
                Gap::Limit(name, None) => add(name, "the oldest lines, past the limit"),
                Gap::Rotated(name) => add(name, "the oldest files, which Nomad has rotated away"),
                Gap::NodeDown(name) => add(name, "what is on a node that is down"),
                Gap::NoFiles(name) => add(name, "tasks with no log files"),
                Gap::Unlisted(name) => add(name, "files that may have been rotated away, which only read-fs shows"),
                Gap::Unread(name, failure) => {
                    // A failure names the allocation, which would keep equal ones apart.
                    let reason = match failure.kind {
                        FailureKind::NotFound => "files that the client has collected".into(),
                        _ => format!("what could not be read ({failure})"),
                    };
                    add(name, &reason);
                }
                Gap::Allocations(count) => allocations += count,
                Gap::TooOld(count) => too_old += count,
                Gap::Timeless(count) => timeless += count,
            }
        }
        let named =
            names_by_reason.into_iter().map(|(reason, names)| format!("not searched: {reason}: {}", listed(names, 6)));
        let counts = [
            (
                allocations,
                format!("not searched: {} beyond the newest {MOST_ALLOCATIONS}", counted(allocations, "allocation")),
            ),
            (self.lines.dropped, format!("not shown: the oldest {}", counted(self.lines.dropped, "line"))),
            (
                too_old,
                format!(
                    "not shown: {} with an earlier time; a time with no zone is taken for UTC",
                    counted(too_old, "line")
                ),
            ),
            (timeless, format!("may be older than was asked for: {} with no time", counted(timeless, "line"))),
        ];
        named.chain(counts.into_iter().filter(|(count, _)| *count > 0).map(|(_, sentence)| sentence)).collect()
    }
}
