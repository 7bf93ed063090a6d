//! A rule's answer for one scope. What it neither flags nor calls unknown is clear.

use crate::cluster::Failure;
use crate::diagnosis::context::Context;
use std::fmt;
use std::time::Duration;

use crate::cluster::{
    Allocation, BlindSpot, Key, Priority, Query, Signal, Site, SiteId, SubjectNames, Text, Time, seconds,
};

/// The ordinary moment between two steps of Nomad's work.
pub const LULL: Duration = seconds(10);

#[derive(Default)]
pub struct Verdict {
    pub signals: Vec<Signal>,
    pub unknowns: Vec<Unknown>,
    /// For the scope of a job, each with its reason.
    pub blind_spots: Vec<(BlindSpot, Text)>,
    pub queries: Vec<(Priority, Query)>,
    /// Services, in any site, whose changes call for a new verdict.
    pub watches: Vec<(SiteId, Key)>,
    /// When to ask again even if nothing has changed.
    pub again_at: Option<Time>,
}

pub struct Unknown {
    /// An allocation, node or registration id, or a group's name; `None` for the whole scope.
    pub about: Option<Text>,
    pub reason: Text,
    /// What it concerns, for NOT CHECKED, which lists all that share a reason on one line.
    pub name: Option<Text>,
}

impl Verdict {
    pub fn is_empty(&self) -> bool {
        let Self { signals, unknowns, blind_spots, queries, watches, again_at } = self;
        signals.len() + unknowns.len() + blind_spots.len() + queries.len() + watches.len() == 0 && again_at.is_none()
    }

    pub fn flag(&mut self, signal: Signal) {
        self.signals.push(signal);
    }

    pub fn unknown(&mut self, reason: impl fmt::Display) {
        self.unknowns.push(Unknown { about: None, reason: reason.to_string().into(), name: None });
    }

    /// For NOT CHECKED, without holding any finding.
    pub fn caveat(&mut self, reason: impl fmt::Display) {
        self.unknown_about(&Text::default(), reason);
    }

    pub fn blind_spot(&mut self, kind: BlindSpot, reason: impl fmt::Display) {
        if self.blind_spots.iter().all(|(known, _)| *known != kind) {
            self.blind_spots.push((kind, reason.to_string().into()));
        }
    }

    /// Brief lists leave task states out, and a rule that cannot do without them asks.
    pub fn await_tasks(&mut self, region: &Site, allocation: &Allocation) {
        let query = Query::JobAllocations(allocation.job.clone());
        self.unknown_about(&allocation.id, region.why_unread(&query));
        self.queries.push((Priority::FullRead, query));
    }

    /// Asks for a read from `at` on.
    pub fn query_at(&mut self, at: Time, now: Time, priority: Priority, query: Query) {
        if at <= now {
            self.queries.push((priority, query));
        } else {
            self.ask_again_at(at);
        }
    }

    /// Asks for a read of the site again after the first pause, or after the second if the last one failed. Returns that
    /// failure.
    pub fn keep_reading<'a>(
        &mut self,
        cx: &Context<'a>,
        priority: Priority,
        query: Query,
        (pause, after_failure): (Duration, Duration),
    ) -> Option<&'a Failure> {
        let read = cx.site.reads.get(&query);
        let due = read.map_or(cx.now, |read| read.at + if read.failure.is_some() { after_failure } else { pause });
        if read.is_none() && priority == Priority::Servers {
            self.caveat(cx.site.why_unread(&query));
        }
        self.query_at(due, cx.now, priority, query);
        read?.failure.as_ref()
    }

    pub fn ask_again_at(&mut self, at: Time) {
        self.again_at = Some(self.again_at.map_or(at, |sooner| sooner.min(at)));
    }

    /// Whether a state that began at `since` is more than a `LULL`.
    ///
    /// A time in our future is another clock's, and counts as long ago: the grace period then runs from when we first
    /// saw it.
    pub fn has_lasted(&mut self, since: Time, now: Time) -> bool {
        let is_fresh = now.since(since) < LULL && since < now + LULL;
        if is_fresh {
            self.ask_again_at(since + LULL);
        }
        !is_fresh
    }

    pub fn unknown_about(&mut self, id: &Text, reason: impl fmt::Display) {
        self.unknowns.push(Unknown { about: Some(id.clone()), reason: reason.to_string().into(), name: None });
    }
}

impl Unknown {
    pub fn covers(&self, names: &SubjectNames) -> bool {
        self.about.as_ref().is_none_or(|id| names.involves(id))
    }
}
