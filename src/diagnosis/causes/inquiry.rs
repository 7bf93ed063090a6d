//! One investigation while it is being made: what it has found, and what it wants read.

use crate::diagnosis::causes::subject::Subject;
use crate::diagnosis::graph::Graph;
use crate::diagnosis::jobs::runs::reported_as;
use crate::diagnosis::prelude::*;

/// What all the investigations of one step share.
#[derive(Default)]
pub struct OpenFindings<'a> {
    pub graph: Graph<'a>,
    pub by_subject: BTreeMap<(SiteId, Subject), Vec<&'a Finding>>,
    /// When the first read ended. What was found until then may have begun at any time before.
    pub watched_since: Option<Time>,
}

/// A check runs every few seconds, and its result is read a few seconds later.
const NOTICED_WITHIN: Duration = seconds(60);

impl OpenFindings<'_> {
    /// The earliest and the latest that these can have begun.
    pub fn began(&self, findings: &[&Finding], now: Time) -> RangeInclusive<Time> {
        let latest = findings.iter().map(|finding| finding.since).fold(now, Time::min);
        let was_seen = self.watched_since.is_some_and(|since| since + NOTICED_WITHIN < latest) && !findings.is_empty();
        (if was_seen { latest - NOTICED_WITHIN } else { Time::default() })..=latest
    }
}

#[derive(Clone, Copy)]
pub struct Reading {
    /// Only so many subjects are read at a time.
    pub is_allowed: bool,
    pub is_storm: bool,
}

/// One task's log in one allocation. `log` is `None` if it is empty.
#[derive(Clone, Copy)]
pub struct ReadLog<'a> {
    pub allocation: &'a Allocation,
    pub task: &'a TaskState,
    pub log: Option<&'a TaskLog>,
}

pub struct Inquiry<'a> {
    pub cx: Context<'a>,
    pub found: Investigation,
    pub queries: Vec<(SiteId, Priority, Query)>,
    /// It has wanted evidence, whether or not it was allowed any.
    pub has_read: bool,
    /// Its finding names a cause already, which evidence can only make more exact.
    pub has_cause: bool,
    /// The task's event, the error in its log and its check's output, without the words around them.
    pub errors: Vec<Text>,
    /// Of the task that stands for the group.
    pub log: Option<ReadLog<'a>>,
    /// The class of the checker's own error, if a check got no answer.
    pub unanswered_check: Option<ErrorClass>,
    pub findings: &'a OpenFindings<'a>,
    reading: Reading,
}

impl<'a> Inquiry<'a> {
    pub fn new(cx: Context<'a>, findings: &'a OpenFindings<'a>, reading: Reading) -> Self {
        Self {
            cx,
            found: Investigation::default(),
            queries: Vec::new(),
            has_read: false,
            has_cause: false,
            errors: Vec::new(),
            log: None,
            unanswered_check: None,
            findings,
            reading,
        }
    }

    pub fn is_storm(&self) -> bool {
        self.reading.is_storm
    }

    pub fn repeat_after(&self) -> Duration {
        seconds(if self.reading.is_storm { 300 } else { 15 })
    }

    /// The findings that break an edge. An info finding is no cause, since it has done no harm.
    pub fn along(&self, link: &Link) -> Vec<&'a Finding> {
        let mut all = self.findings.graph.along(link);
        all.retain(|finding| finding.signal.severity > Severity::Info);
        all
    }

    /// The open findings about a group's tasks, its shortfall first.
    pub fn findings_of(&self, job: &Key, group: &Text) -> Vec<&'a Finding> {
        let key = (self.cx.site.id.clone(), Subject::Tasks(job.clone(), group.clone()));
        let mut all = self.findings.by_subject.get(&key).cloned().unwrap_or_default();
        all.retain(|finding| finding.signal.severity > Severity::Info);
        all.sort_by_key(|finding| !matches!(finding.signal.subject, ObjectRef::Group(..)));
        all
    }

    pub fn add(&mut self, candidate: Candidate) {
        self.found.candidates.push(candidate);
    }

    pub fn has_outside_cause(&self) -> bool {
        let mut outside = self.found.candidates.iter().filter(|candidate| candidate.cause != Cause::OwnError);
        outside.any(|candidate| candidate.confidence() >= Confidence::Likely)
    }

    /// A candidate that the cluster's own state bears out.
    pub fn add_stated(&mut self, cause: Cause, edge: Edge, advice: Option<Advice>) {
        self.add(Candidate { mechanism: Some(Fact::Stated), advice, ..Candidate::new(cause, edge) });
    }

    /// Of several facts about what it says of itself, the weightiest counts.
    pub fn own_error(&mut self, mechanism: Option<Fact>) {
        let own = Candidate { mechanism, ..Candidate::new(Cause::OwnError, Edge::Runs) };
        match self.found.candidates.iter_mut().find(|known| known.cause == Cause::OwnError) {
            Some(known) if known.score() < own.score() => *known = own,
            Some(_) => {}
            None => self.add(own),
        }
    }

    pub fn note(&mut self, evidence: impl Into<Evidence>) {
        self.found.evidence.push(evidence.into());
    }

    /// For a cause that is in the job's own specification. A run is changed through its parent.
    pub fn edit(&self, next: impl Into<String>, job: &Key) -> Advice {
        Advice::to_repair(next, &self.cx.site.id, RepairAction::Edit(reported_as(&self.cx, job)))
    }

    pub fn rule_out(&mut self, what: String) {
        self.found.ruled_out.push(what);
    }

    /// The latest reply. It is read again from time to time, unless nothing has happened since `changed`.
    ///
    /// `what` names it to the user if there is none.
    pub fn read<R: Resource>(
        &mut self,
        site: &'a Site,
        key: R::Key,
        changed: Time,
        what: &str,
    ) -> Option<&'a R::Reply> {
        if R::HOLDS_QUOTES && !self.may_quote(what) {
            return None;
        }
        let latest = R::latest(site, key.clone()).map(|(_, reply)| reply);
        self.ask(
            site,
            R::query(key),
            if latest.is_some() { changed } else { self.cx.now },
            latest.is_none().then_some(what),
        );
        latest
    }

    pub fn may_quote(&mut self, what: &str) -> bool {
        let is_off = self.cx.cluster.without_quotes;
        self.found.missing.extend(is_off.then(|| format!("{what}: quote_output is off in the config file")));
        !is_off
    }

    /// Whenever it was last read.
    pub fn ask_now(&mut self, site: &Site, priority: Priority, query: Query) {
        self.has_read = true;
        self.queries.extend(self.reading.is_allowed.then(|| (site.id.clone(), priority, query)));
    }

    pub fn history(&mut self, job: &Key) -> Option<&'a [JobVersion]> {
        let (site, query) = (self.cx.site, Query::JobVersions(job.clone()));
        let history = site.workload.history(job);
        if history.is_none() {
            self.ask(site, query, self.cx.now, Some("the job's earlier versions"));
        }
        history
    }

    pub fn ask(&mut self, site: &Site, query: Query, changed: Time, missing: Option<&str>) {
        self.has_read = true;
        let why = match site.why_unread(&query) {
            Unreadable::Failed(failure)
                if failure.kind == FailureKind::Denied && matches!(query, Query::LogEnd(..)) =>
            {
                "not allowed to read logs; the token lacks read-logs".to_owned()
            }
            Unreadable::NotYetRead if !self.reading.is_allowed => {
                "not read, since so many jobs are failing; ask why of this one".into()
            }
            Unreadable::NotYetRead => "not read".into(),
            other => other.to_string(),
        };
        self.found.missing.extend(missing.map(|what| format!("{what}: {why}")));
        let is_due = |read: Time| read < changed && self.cx.now.since(read) >= self.repeat_after();
        if site.reads.get(&query).is_none_or(|read| is_due(read.at)) {
            self.ask_now(site, Priority::Evidence.max(query.urgent_priority()), query);
        }
    }

    /// For an answer that is about to change.
    pub fn ask_every(&mut self, pause: Duration, query: Query) {
        let Context { site, now, .. } = self.cx;
        if self.reading.is_allowed && site.reads.get(&query).is_none_or(|read| now.since(read.at) >= pause) {
            self.queries.push((site.id.clone(), Priority::Evidence.max(query.urgent_priority()), query));
        }
    }

    pub fn note_masking(&mut self, is_by_shape: bool) {
        const WORDS: &str =
            "the values that the job's templates fetch: they cannot be read, so quotes are masked by their shape alone";
        if is_by_shape && !self.found.missing.iter().any(|known| known == WORDS) {
            self.found.missing.push(WORDS.into());
        }
    }

    /// A quote, with every UUID masked that is not the id of an object.
    pub fn shown(&self, quote: &str) -> Text {
        self.cx.cluster.mask_unknown_uuids(quote)
    }
}

pub fn start_with(name: &str, cause: &Finding) -> Advice {
    Advice::new(format!("Start with {name}, and see whether this recovers."), format!("nomadscope why {}", cause.id))
}
