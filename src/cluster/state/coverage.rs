//! Whether what we hold of a site is current, and if not, why.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use crate::cluster::{Failure, FailureKind, Mode, Provider, Source, Time, brief, seconds};

/// Polls come every few seconds; one or two may fail, as a forwarded one does when it meets a dead server.
const POLL_OVERDUE: Duration = seconds(8);
/// The stream speaks at least every 30 s, and polled lists and blocking queries return sooner.
const STREAM_OVERDUE: Duration = seconds(45);

#[derive(Clone, Debug, PartialEq)]
pub enum Unreadable {
    NotYetRead,
    Failed(Failure),
    /// Nothing has come, and no error either: our own machine may have slept.
    Silent(Duration),
    NoLeader,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotYetRead => f.write_str("still being read"),
            Self::Failed(failure) => failure.fmt(f),
            Self::Silent(age) => write!(f, "nothing heard for {}", brief(*age)),
            Self::NoLeader => f.write_str("paused: without a leader the servers' state does not change"),
        }
    }
}

/// How far a site's data can be trusted, in a word or two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    Live,
    Polled,
    Loading,
    /// From a server that has had no leader for this long, as far as we know.
    Follower(Duration),
    Old(Duration),
    PartlyRead,
    Unread,
}

impl fmt::Display for Freshness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Live => f.write_str("live"),
            Self::Polled => f.write_str("polled"),
            Self::Loading => f.write_str("loading"),
            Self::Follower(age) => write!(f, "stale read, {}", brief(*age)),
            Self::Old(age) => write!(f, "{} old", brief(*age)),
            Self::PartlyRead => f.write_str("partly read"),
            Self::Unread => f.write_str("not read"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct SourceStatus {
    pub last_good: Option<Time>,
    pub failing: Option<Failure>,
    /// Waiting for the list that follows a break in the stream.
    relisting: bool,
}

#[derive(Clone)]
pub struct Coverage {
    provider: Provider,
    sources: BTreeMap<Source, SourceStatus>,
    pub mode: Mode,
    /// Why the event stream last failed, until it is followed again.
    stream_failure: Option<Failure>,
}

impl Coverage {
    pub(super) fn new(provider: Provider) -> Self {
        Self { provider, sources: BTreeMap::new(), mode: Mode::default(), stream_failure: None }
    }

    /// Why blocking queries stand in for the event stream, while they do.
    pub fn polling_reason(&self) -> Option<&Failure> {
        self.stream_failure
            .as_ref()
            .filter(|failure| self.mode == Mode::Polling && failure.kind != FailureKind::NotCaptured)
    }

    pub(super) fn follow(&mut self, mode: Mode) {
        self.mode = mode;
        self.stream_failure.take_if(|_| mode == Mode::Streaming);
    }

    pub fn sources(&self) -> impl Iterator<Item = Source> + use<> {
        let rest: &[Source] = match self.provider {
            Provider::Nomad => &Source::TABLES,
            Provider::Consul => &[Source::Services],
        };
        [Source::Leadership, Source::Autopilot, Source::Servers].into_iter().chain(rest.iter().copied())
    }

    pub fn of(&self, source: Source) -> Option<&SourceStatus> {
        self.sources.get(&source)
    }

    pub fn was_read(&self, source: Source) -> bool {
        self.of(source).is_some_and(|freshness| freshness.last_good.is_some())
    }

    /// The last moment at which the source was known to be current.
    pub fn current_at(&self, source: Source) -> Option<Time> {
        let own = self.of(source)?;
        let followed = self.is_followed(source) && own.failing.is_none() && !own.relisting;
        let changes = self.of(Source::Changes).and_then(|changes| changes.last_good).filter(|_| followed);
        own.last_good.map(|listed| listed.max(changes.unwrap_or_default()))
    }

    pub fn check(&self, source: Source, now: Time) -> Result<(), Unreadable> {
        let own = self.sources.get(&source).ok_or(Unreadable::NotYetRead)?;
        if matches!(source, Source::Leadership | Source::Autopilot) {
            let lasting = own.failing.as_ref().is_some_and(Failure::is_lasting);
            return own.within(POLL_OVERDUE, now, !lasting);
        }
        if let Some(failure) = &own.failing {
            return Err(Unreadable::Failed(failure.clone()));
        }
        if self.is_followed(source) {
            self.check(Source::Changes, now)?;
        } else {
            own.within(STREAM_OVERDUE, now, false)?;
        }
        if own.relisting { Err(Unreadable::NotYetRead) } else { Ok(()) }
    }

    /// Every source has answered or failed, and none is being listed again.
    pub fn has_settled(&self) -> bool {
        let is_settled = |own: &SourceStatus| (own.last_good.is_some() && !own.relisting) || own.failing.is_some();
        self.sources().all(|source| self.of(source).is_some_and(is_settled))
    }

    fn is_followed(&self, source: Source) -> bool {
        self.provider == Provider::Nomad && Source::TABLES.contains(&source)
    }

    pub(super) fn succeeded(&mut self, source: Source, at: Time) {
        self.sources.insert(source, SourceStatus { last_good: Some(at), failing: None, relisting: false });
    }

    pub(super) fn failed(&mut self, source: Source, failure: Failure) {
        if source == Source::Changes {
            self.stream_failure = Some(failure.clone());
        }
        self.sources.entry(source).or_default().failing = Some(failure);
    }

    pub(super) fn await_lists(&mut self) {
        for source in Source::TABLES {
            let last_good = self.current_at(source);
            let freshness = self.sources.entry(source).or_default();
            freshness.last_good = last_good;
            freshness.relisting = true;
        }
    }
}

impl SourceStatus {
    fn within(&self, limit: Duration, now: Time, forgive_failures: bool) -> Result<(), Unreadable> {
        let age = self.last_good.map(|at| now.since(at));
        let recent = age.is_some_and(|age| age <= limit);
        match (&self.failing, age) {
            (Some(_), _) if recent && forgive_failures => Ok(()),
            (Some(failure), _) => Err(Unreadable::Failed(failure.clone())),
            (None, Some(_)) if recent => Ok(()),
            (None, Some(age)) => Err(Unreadable::Silent(age)),
            (None, None) => Err(Unreadable::NotYetRead),
        }
    }
}
