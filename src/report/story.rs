//! An incident as every screen and report tells it: the cause, who is hurt, what to do, and then the evidence.
//! Each fact is in one part.

use std::collections::HashSet;

use super::details::{Label, caveat};
use super::rows::{Row, rows, shorten};
use crate::diagnosis::jobs::waits::Wait;
use crate::diagnosis::why::subject_of;
use crate::report::prelude::*;

/// Of the cause's own evidence, so many lines stand right under it.
const LINES_OF_GIST: usize = 2;
/// For each effect in the control plane, whose summary alone does not say enough.
const LINES_OF_EFFECT: usize = 3;
const MOST_LINKS: usize = 4;

pub struct Story {
    pub cause: String,
    /// `None` if the cause was not found, and `cause` is only the deepest symptom.
    pub confidence: Option<Confidence>,
    pub caveat: Option<(Label, String)>,
    /// What was changed, and the error that came of it.
    pub gist: Vec<String>,
    pub hurt: Vec<Hurt>,
    /// Counts those that `hurt` leaves out.
    pub more_hurt: Option<String>,
    /// Empty where `hurt` says it.
    pub impact: String,
    /// `None` while it only recovers.
    pub advice: Option<Advice>,
    /// From the `ui` blocks of its jobs, the cause's first.
    pub links: Vec<String>,
    pub journal: Vec<JournalEntry>,
    pub seen: Vec<String>,
    pub unread: Vec<String>,
    /// The candidates that lost, and how many things were ruled out.
    pub weighed: (Vec<String>, usize),
}

pub struct Hurt {
    pub finding: Arc<Finding>,
    /// Empty where `words` name it.
    pub job: String,
    pub counts: Option<HealthCounts>,
    /// Empty where the cause has said it.
    pub words: String,
}

impl Hurt {
    pub fn sentence(&self) -> String {
        let counts = self.counts.map(|counts| format!(", {} of {} healthy", counts.healthy, counts.wanted));
        let subject = format!("{}{}", self.job, counts.unwrap_or_default());
        [subject, self.words.clone()].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    }
}

/// The finding that an incident's keys act on.
pub fn leading<'a>(incident: &'a Incident, rows: &'a [Row]) -> &'a Arc<Finding> {
    let first = rows.first().map(|row| &row.finding).filter(|first| first.signal.severity > Severity::Info);
    let fallback =
        || incident.unmuted().find(|each| each.signal.severity > Severity::Info).or(incident.unmuted().next());
    first.or_else(fallback).unwrap_or(&incident.root)
}

/// One for each job, and for each other object that the cause does not speak of.
pub fn hurt(incident: &Incident, rows: &[Row], observation: &Observation) -> Vec<Hurt> {
    let (mut told, root) = (HashSet::new(), &incident.root);
    let of_row = |Row { finding, is_likely, .. }: &Row| {
        let (site, _) = subject_of(observation, finding);
        let is_told = finding.id == root.id || (finding.id == incident.to_repair().id && root.origin().is_none());
        let likely = is_likely.then(|| "(likely an effect)".to_owned());
        let Some(job) = finding.signal.job() else {
            let words = [Some(finding.own_words()), likely].into_iter().flatten().collect::<Vec<_>>().join(" ");
            return (!is_told || incident.summary_of_nodes.is_some()).then(|| Hurt {
                finding: Arc::clone(finding),
                job: String::new(),
                counts: None,
                words,
            });
        };
        // Each cause has a repair of its own, so it keeps its line.
        let other_cause = (finding.signal.is_cause && finding.id != root.id).then(|| finding.id.clone());
        if !told.insert((site.clone(), job.clone(), other_cause)) {
            return None;
        }
        let site = observation.site(&site).map(|(_, site)| site);
        let repeats = is_told || (root.signal.job().as_ref() == Some(&job) && !finding.signal.is_cause);
        let words = (!repeats).then(|| finding.failure().unwrap_or_else(|| finding.own_words()));
        let wait = site.and_then(|site| Wait::of(&site.workload, &job, observation.now));
        let wait = wait.map(|wait| format!("next try in {}", brief(wait.first_try.since(observation.now))));
        let words = [wait, words].into_iter().flatten().collect::<Vec<_>>().join("; ");
        Some(Hurt {
            finding: Arc::clone(finding),
            counts: site
                .filter(|site| site.require_core_current(observation.now).is_ok())
                .and_then(|site| site.job_health.get(&job).copied()),
            job: job.to_string(),
            words: [Some(words), likely].into_iter().flatten().collect::<Vec<_>>().join(" ").trim().into(),
        })
    };
    rows.iter().filter_map(of_row).collect()
}

fn seen(incident: &Incident, rows: &[Row], now: Time) -> Vec<String> {
    let root = &incident.root;
    let quoted = root.reason().and_then(|reason| reason.quote.as_ref()).filter(|quote| quote.line.is_some());
    let read = root.investigation.iter().flat_map(|found| &found.evidence);
    let read = read.filter(|each| quoted.is_none() || each.quote.as_ref() != quoted).map(Evidence::to_string);
    let sentence = root.origin().map(|leader| leader.cause.sentence(now)).filter(|own| *own != root.cause_in_brief());
    let in_gist = if root.origin().is_some() { LINES_OF_GIST } else { 0 };
    let of_cause = root.leader().into_iter().flat_map(|leader| &leader.evidence).skip(in_gist).cloned();
    let problem = root
        .failure()
        .filter(|words| !words.starts_with(&root.signal.problem) && root.signal.job().is_some())
        .map(|_| root.signal.problem.clone());
    let effects = rows.iter().map(|row| &row.finding).filter(|each| {
        each.id != root.id
            && (each.id == incident.to_repair().id
                || matches!(each.signal.subject, ObjectRef::Site | ObjectRef::Server(_)))
    });
    let of_effects = effects.flat_map(|each| each.evidence(now).into_iter().take(LINES_OF_EFFECT));
    let mut told = HashSet::new();
    let all =
        sentence.into_iter().chain(of_cause).chain(read).chain(problem).chain(root.signal.evidence.iter().cloned());
    all.chain(of_effects).filter(|line| told.insert(line.clone())).collect()
}

fn links(incident: &Incident, rows: &[Row], observation: &Observation) -> Vec<String> {
    let of_cause = match incident.root.origin().and_then(|leader| leader.cause.object()) {
        Some(ObjectRef::Job(job)) => Some((&incident.root, job)),
        _ => None,
    };
    let findings = std::iter::once(&incident.root).chain(rows.iter().map(|row| &row.finding));
    let jobs = of_cause.into_iter().chain(findings.filter_map(|finding| Some((finding, finding.signal.job()?))));
    let specs = jobs.filter_map(|(finding, job)| {
        observation.site(&subject_of(observation, finding).0)?.1.workload.current_spec(&job)
    });
    let mut told = HashSet::new();
    let all = specs.flat_map(|spec| spec.links.iter().map(move |link| (&spec.job.key, link)));
    let distinct = all.filter(|(_, (_, url))| told.insert(url));
    distinct.take(MOST_LINKS).map(|(job, (label, url))| format!("{label} ({job}): {url}")).collect()
}

impl Story {
    /// `until` is when it ended, or the present.
    pub fn of(incident: &Incident, observation: &Observation, until: Time) -> Self {
        let (root, to_repair, mut rows) = (&incident.root, incident.to_repair(), rows(incident, observation));
        let more_hurt = shorten(&mut rows);
        let origin = root.origin().filter(|_| incident.summary_of_nodes.is_none());
        let gist = origin
            .into_iter()
            .flat_map(|leader| leader.evidence.iter().take(LINES_OF_GIST).cloned().chain([root.own_words()]));
        let found = root.investigation.as_deref();
        let others = found.iter().flat_map(|found| &found.candidates).filter(|each| Some(*each) != root.leader());
        let lost =
            others.filter(|each| each.confidence() != Confidence::RuledOut).filter_map(|each| each.cause.subject());
        Self {
            cause: incident.cause(),
            confidence: root.has_cause().then(|| root.leader().map_or(Confidence::Confirmed, Candidate::confidence)),
            caveat: caveat(leading(incident, &rows), observation.now),
            gist: gist.collect(),
            hurt: hurt(incident, &rows, observation),
            more_hurt,
            impact: if to_repair.signal.problem.is_empty() || to_repair.signal.job().is_none() {
                to_repair.signal.impact.clone()
            } else {
                String::new()
            },
            advice: (!incident.has_lost_cause).then(|| to_repair.advice()),
            links: links(incident, &rows, observation),
            journal: observation.journal.about(incident, until).into_iter().cloned().collect(),
            seen: seen(incident, &rows, observation.now),
            unread: found.map(|found| found.missing.clone()).unwrap_or_default(),
            weighed: (lost.collect(), root.ruled_out().len()),
        }
    }

    /// Empty for a cause that is confirmed.
    pub fn doubt(&self) -> String {
        match self.confidence {
            Some(Confidence::Confirmed) => String::new(),
            Some(confidence) => format!(" ({confidence})"),
            None => " (cause not found)".into(),
        }
    }

    pub fn journal_lines(&self, now: Time) -> impl Iterator<Item = String> {
        self.journal.iter().map(move |entry| format!("{}Z {}", entry.at.clock_seen_from(now), entry.sentence()))
    }
}
