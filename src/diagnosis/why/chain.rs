//! From a finding down its causes: one step for each job, service, node or server on the way.

use crate::diagnosis::observation::Observation;
use crate::diagnosis::prelude::*;
use crate::diagnosis::rules;

const EVIDENCE_PER_STEP: usize = 8;
const MOST_CANDIDATES: usize = 3;

/// One link of the chain from a symptom to its cause.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChainStep {
    pub kind: ObjectKind,
    pub name: String,
    pub summary: String,
    pub evidence: Vec<String>,
    /// It is the likely cause of the step before, and not a confirmed one.
    pub likely: bool,
    pub object: Option<ObjectRef>,
}

/// A candidate, in words.
#[derive(Clone)]
pub struct RankedCause {
    pub subject: ChainStep,
    /// The job that it is, or that a change was made to.
    pub job: Option<Key>,
    pub confidence: Confidence,
    pub speaks_for: Vec<String>,
    pub speaks_against: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Chain {
    /// From the symptom to the cause.
    pub steps: Vec<(SiteId, ChainStep)>,
    /// Those behind the steps, in the same order.
    pub findings: Vec<Arc<Finding>>,
    /// Otherwise the last step is only the deepest symptom.
    pub has_cause: bool,
    /// Best first. The chain follows the first, if it leads.
    pub candidates: Vec<RankedCause>,
    pub ruled_out: Vec<String>,
    pub missing: Vec<String>,
    pub advice: Option<Advice>,
}

/// What a finding is about, as a step with no words yet. A service that a job provides appears as that job.
pub fn subject_of(observation: &Observation, finding: &Finding) -> (SiteId, ChainStep) {
    let (signal, found) = (&finding.signal, observation.site(&finding.site));
    let step = |kind, name: &str, object| ChainStep {
        kind,
        name: name.to_owned(),
        object: Some(object),
        ..ChainStep::default()
    };
    let allocation =
        found.zip(signal.subject.allocation_id()).and_then(|((cluster, site), id)| cluster.allocation(site, id));
    let site = allocation.map_or(&finding.site, |(region, _)| &region.id).clone();
    let step = match (signal.job(), &signal.subject) {
        (Some(job), _) => step(ObjectKind::Job, &job.name, ObjectRef::job(&job)),
        (_, node @ ObjectRef::Node(id)) => {
            step(ObjectKind::Node, signal.names.node_name.as_ref().unwrap_or(id), node.clone())
        }
        (_, server @ ObjectRef::Server(address)) => step(
            ObjectKind::Server,
            &found.map_or(address.clone(), |(_, site)| site.raft.server(address).name),
            server.clone(),
        ),
        (_, node @ ObjectRef::ConsulNode(name)) => step(ObjectKind::ConsulNode, name, node.clone()),
        (_, service @ ObjectRef::Service(key)) => step(ObjectKind::Service, &key.name, service.clone()),
        (_, ObjectRef::Registration(entry)) => {
            step(ObjectKind::Service, &entry.service.name, ObjectRef::Service(entry.service.clone()))
        }
        _ if rules::named(&finding.rule).is_some_and(|rule| rule.breaks.contains(&Edge::Needs)) => {
            step(ObjectKind::Vault, "Vault", ObjectRef::Finding(finding.id.clone()))
        }
        _ => step(ObjectKind::Region, &observation.label(&finding.site), ObjectRef::Finding(finding.id.clone())),
    };
    (site, step)
}

/// The finding, its cause, and so on.
pub fn causes<'a>(observation: &'a Observation, start: &'a Arc<Finding>) -> impl Iterator<Item = &'a Arc<Finding>> {
    std::iter::successors(Some(start), |finding| observation.finding(finding.caused_by()?))
}

fn add_new(lines: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
    for line in more {
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
}

/// A cause that is no finding, as the last step.
fn step_of(candidate: &Candidate, now: Time) -> Option<ChainStep> {
    let (cause, words) = (&candidate.cause, candidate.cause.words()?);
    let evidence = candidate
        .evidence
        .iter()
        .cloned()
        .chain(candidate.contrast.iter().filter(|fact| fact.weight() > 0).map(Fact::to_string))
        .collect();
    let likely = candidate.confidence() < Confidence::Confirmed;
    Some(ChainStep {
        kind: words.kind,
        name: words.name,
        summary: cause.sentence(now),
        evidence,
        likely,
        object: cause.object(),
    })
}

/// `symptom` is the finding for which it was weighed.
fn ranked(observation: &Observation, symptom: &Finding, candidate: &Candidate) -> RankedCause {
    let finding = candidate.finding().and_then(|id| observation.finding(id)).map_or(symptom, AsRef::as_ref);
    let subject = step_of(candidate, observation.now).unwrap_or_else(|| subject_of(observation, finding).1);
    let job = match &subject.object {
        Some(ObjectRef::Job(job)) => Some(job.clone()),
        _ => symptom.signal.job().filter(|_| subject.kind == ObjectKind::Change),
    };
    RankedCause {
        subject,
        job,
        confidence: candidate.confidence(),
        speaks_for: candidate.speaking(true),
        speaks_against: candidate.speaking(false),
    }
}

impl Chain {
    pub fn from(observation: &Observation, start: &Arc<Finding>) -> Self {
        let mut chain = Self::default();
        causes(observation, start).for_each(|finding| chain.add(observation, finding));
        let Some(root) = chain.findings.last().cloned() else { return chain };
        chain.has_cause = root.has_cause();
        // A mere notice, such as an election that is over, leaves nothing to repair.
        let to_repair = chain.findings.iter().rfind(|finding| finding.signal.severity > Severity::Info);
        chain.advice = Some(to_repair.unwrap_or(&root).advice());
        let origin = root.origin().and_then(|leader| step_of(leader, observation.now));
        chain.steps.extend(chain.steps.last().map(|(site, _)| site.clone()).zip(origin));
        chain.steps.iter_mut().for_each(|(_, step)| step.evidence.truncate(EVIDENCE_PER_STEP));
        chain.rank(observation, &root);
        chain
    }

    /// The end of the chain is only as sure as its weakest link. The others are what was weighed on the way, and lost.
    fn rank(&mut self, observation: &Observation, root: &Finding) {
        if self.has_cause || self.steps.len() > 1 {
            let stated = Candidate { mechanism: Some(Fact::Stated), ..Candidate::new(Cause::OwnError, Edge::Runs) };
            let mut first = ranked(observation, root, root.cause.as_ref().unwrap_or(&stated));
            if root.cause.is_none() {
                first.speaks_for = self.has_cause.then(|| root.signal.summary.clone()).into_iter().collect();
            }
            for effect in self.findings.iter().rev().skip(1) {
                let Some(link) = effect.cause.as_ref().filter(|link| !link.is_same_symptom()) else { continue };
                let of_effect = |facts: Vec<String>| {
                    (!facts.is_empty()).then(|| {
                        format!("as the cause for {}: {}", subject_of(observation, effect).1.name, facts.join(", "))
                    })
                };
                first.confidence = first.confidence.min(link.confidence());
                add_new(&mut first.speaks_for, of_effect(link.speaking(true)));
                add_new(&mut first.speaks_against, of_effect(link.speaking(false)));
            }
            self.candidates.push(first);
        }
        let mut others = Vec::new();
        for finding in self.findings.iter().rev() {
            // An effect's own error is how the cause shows in it.
            let is_rival = |candidate: &&Candidate| match &candidate.cause {
                _ if candidate.confidence() == Confidence::RuledOut => false,
                Cause::OwnError => finding.id == root.id,
                Cause::Finding(id) => !self.holds(id) && observation.finding(id).is_some(),
                _ => true,
            };
            let rivals = finding.investigation.iter().flat_map(|found| &found.candidates).filter(is_rival);
            others.extend(rivals.map(|candidate| ranked(observation, finding, candidate)));
        }
        others.sort_by_key(|other| Reverse(other.confidence));
        for mut other in others {
            let is_known = |known: &RankedCause| {
                (known.subject.kind, &known.subject.name) == (other.subject.kind, &other.subject.name)
            };
            if self.candidates.len() < MOST_CANDIDATES && !self.candidates.iter().any(is_known) {
                other.confidence =
                    self.candidates.iter().map(|better| better.confidence).fold(other.confidence, Ord::min);
                self.candidates.push(other);
            }
        }
    }

    fn add(&mut self, observation: &Observation, finding: &Arc<Finding>) {
        let (site, subject) = subject_of(observation, finding);
        add_new(&mut self.ruled_out, finding.ruled_out().iter().map(|line| format!("{}: {line}", subject.name)));
        add_new(&mut self.missing, finding.investigation.iter().flat_map(|found| found.missing.clone()));
        // The summary has the reason's quote already, and a cause that is no finding gets a step of its own.
        let quoted = finding.reason().and_then(|reason| reason.quote.as_ref());
        let read = finding
            .investigation
            .iter()
            .flat_map(|found| &found.evidence)
            .filter(|read| quoted.is_none() || read.quote.as_ref() != quoted);
        let of_link = finding
            .leader()
            .into_iter()
            .filter(|leader| leader.finding().is_some())
            .flat_map(|leader| &leader.evidence);
        let evidence: Vec<String> =
            read.map(Evidence::to_string).chain(of_link.chain(&finding.signal.evidence).cloned()).collect();
        let before = self.findings.last();
        match self.steps.last_mut().filter(|(own, last)| *own == site && last.object == subject.object) {
            // The same symptom, as another rule sees it, adds no more than its summary.
            Some((_, last))
                if before.is_some_and(|before| {
                    before.investigation.is_some() && before.investigation == finding.investigation
                }) =>
            {
                let repeats = finding.signal.subject.is_registration()
                    || before.is_some_and(|own| {
                        !own.signal.problem.is_empty() && own.signal.problem == finding.signal.problem
                    });
                add_new(&mut last.evidence, (!repeats).then(|| finding.signal.summary.clone()));
            }
            Some((_, last)) => add_new(&mut last.evidence, std::iter::once(finding.summary()).chain(evidence)),
            None => {
                let likely = before.is_some_and(|before| before.is_likely_an_effect());
                self.steps.push((site, ChainStep { summary: finding.summary(), evidence, likely, ..subject }));
            }
        }
        self.findings.push(Arc::clone(finding));
    }

    pub fn holds(&self, finding: &Text) -> bool {
        self.findings.iter().any(|each| each.id == *finding)
    }
}
