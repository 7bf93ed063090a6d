//! One investigation while it is being made: what it has found, and what it wants read.

use std::collections::HashMap;
use std::time::Duration;

use super::failing_group::FailingGroup;
use crate::client::resources::Resource;
use crate::cluster::{
    Advice, Cause, ChainStep, FailureKind, Finding, Group, Investigation, JobVersion, Key, ObjectRef, Query, RuleId,
    Severity, Site, SiteId, Spec, Text, Time, Unreadable, seconds,
};
use crate::diagnosis::context::Context;

pub type OpenFindings<'a> = HashMap<&'a Text, &'a Finding>;

#[derive(Clone, Copy)]
pub struct Reading {
    /// Only so many subjects are read at a time.
    pub is_allowed: bool,
    pub with_quotes: bool,
    pub is_storm: bool,
}

pub struct Inquiry<'a> {
    pub cx: Context<'a>,
    pub found: Investigation,
    pub queries: Vec<(SiteId, Query)>,
    /// It has wanted evidence, whether or not it was allowed any.
    pub has_read: bool,
    /// The errors and check output among the evidence, without the words around them.
    pub quotes: Vec<Text>,
    findings: &'a OpenFindings<'a>,
    reading: Reading,
}

impl<'a> Inquiry<'a> {
    pub fn new(cx: Context<'a>, findings: &'a OpenFindings<'a>, reading: Reading) -> Self {
        Self {
            cx,
            found: Investigation::default(),
            queries: Vec::new(),
            has_read: false,
            quotes: Vec::new(),
            findings,
            reading,
        }
    }

    pub fn repeat_after(&self) -> Duration {
        seconds(if self.reading.is_storm { 300 } else { 15 })
    }

    pub fn has_cause(&self) -> bool {
        !self.found.causes.is_empty() || self.found.origin.is_some()
    }

    /// An info finding is no cause, since an alarm under it would be folded out of sight.
    pub fn open_in(&self, site: &Site, rule: RuleId, subject: &ObjectRef) -> Option<&'a Finding> {
        self.open_with_id(&Context { site, ..self.cx }.cause(rule, subject, false).finding)
    }

    pub fn open_with_id(&self, id: &Text) -> Option<&'a Finding> {
        self.findings.get(id).copied().filter(|finding| finding.signal.severity > Severity::Info)
    }

    pub fn open(&self, rule: RuleId, subject: &ObjectRef) -> Option<&'a Finding> {
        self.open_in(self.cx.site, rule, subject)
    }

    /// The open finding that a group has too few healthy allocations.
    pub fn shortfall(&self, spec: &Spec, group: &Group) -> Option<&'a Finding> {
        self.open(
            crate::diagnosis::rules::group_unhealthy::RULE.id,
            &ObjectRef::Group(spec.job.key.clone(), group.name.clone()),
        )
    }

    pub fn link(&mut self, cause: &Finding, likely: bool) {
        self.found.causes.push(Cause { finding: cause.id.clone(), likely });
    }

    /// For a cause that has no finding. `briefly` goes into the summary of the finding that it explains.
    pub fn set_origin(&mut self, origin: ChainStep, briefly: &str) {
        let reason = self.found.reason.take();
        self.found.reason = Some(reason.map_or(briefly.to_owned(), |reason| format!("{briefly}; {reason}")));
        self.found.origin = Some(origin);
    }

    pub fn start_with(&mut self, name: &str, cause: &Finding) {
        let next = format!("Start with {name}, and see whether this recovers.");
        self.found.advice = Some(Advice { next, command: format!("nomadscope why {}", cause.id), repair: None });
    }

    /// The leading allocation's event and what was quoted of it, in small letters.
    pub fn what_it_says(&self, suspect: &FailingGroup) -> String {
        let all = std::iter::once(suspect.leading.message()).chain(self.quotes.iter().map(Text::to_string));
        all.collect::<Vec<_>>().join(" ").to_lowercase()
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
        self.found
            .missing
            .extend((!self.reading.with_quotes).then(|| format!("{what}: quote_output is off in the config file")));
        self.reading.with_quotes
    }

    /// Asks for a sample of an agent's log, whenever it was last read.
    pub fn sample(&mut self, site: &Site, query: Query) {
        self.has_read = true;
        self.queries.extend(self.reading.is_allowed.then(|| (site.id.clone(), query)));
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
        if self.reading.is_allowed && site.reads.get(&query).is_none_or(|read| is_due(read.at)) {
            self.queries.push((site.id.clone(), query));
        }
    }

    /// For an answer that is about to change.
    pub fn ask_every(&mut self, pause: Duration, query: Query) {
        let Context { site, now, .. } = self.cx;
        if self.reading.is_allowed && site.reads.get(&query).is_none_or(|read| now.since(read.at) >= pause) {
            self.queries.push((site.id.clone(), query));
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
