//! From a finding down its causes: one step for each job, service, node or server on the way.

use std::sync::Arc;

use crate::cluster::{Advice, ChainStep, Finding, ObjectRef, Severity, SiteId, Text};
use crate::diagnosis::observation::Observation;
use crate::diagnosis::rule::Investigates;
use crate::diagnosis::rules;

const EVIDENCE_PER_STEP: usize = 8;
/// A message of more characters than this is not repeated under a summary that holds it.
const LONG: usize = 80;

#[derive(Clone, Default)]
pub struct Chain {
    /// From the symptom to the cause.
    pub steps: Vec<(SiteId, ChainStep)>,
    /// Those behind the steps, in the same order.
    pub findings: Vec<Arc<Finding>>,
    /// Otherwise the last step is only the deepest symptom.
    pub has_cause: bool,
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
        (Some(job), _) => step("job", &job.name, ObjectRef::job(&job)),
        (_, node @ ObjectRef::Node(id)) => step("node", signal.names.node_name.as_ref().unwrap_or(id), node.clone()),
        (_, server @ ObjectRef::Server(address)) => {
            step("server", &found.map_or(address.clone(), |(_, site)| site.raft.server(address).name), server.clone())
        }
        (_, node @ ObjectRef::ConsulNode(name)) => step("consul-node", name, node.clone()),
        (_, service @ ObjectRef::Service(key)) => step("service", &key.name, service.clone()),
        (_, ObjectRef::Registration(entry)) => {
            step("service", &entry.service.name, ObjectRef::Service(entry.service.clone()))
        }
        _ if finding.rule == rules::vault_unavailable::RULE.id => {
            step("vault", "Vault", ObjectRef::Finding(finding.id.clone()))
        }
        _ => step("region", &observation.label(&finding.site), ObjectRef::Finding(finding.id.clone())),
    };
    (site, step)
}

/// The finding, its cause, and so on.
pub fn causes<'a>(observation: &'a Observation, start: &'a Arc<Finding>) -> impl Iterator<Item = &'a Arc<Finding>> {
    std::iter::successors(Some(start), |finding| observation.finding(&finding.cause.as_ref()?.finding))
}

/// Several rules say the same of one fault, each with its own words in front.
fn without_repeats(step: &mut ChainStep) {
    let (mut kept, mut seen): (Vec<String>, Vec<String>) = Default::default();
    for line in std::mem::take(&mut step.evidence) {
        let said = line.split_once(": ").map_or(&*line, |(_, said)| said);
        let said = said.split(", last at ").next().unwrap_or(said);
        if !step.summary.contains(&line) && !seen.iter().any(|earlier| earlier.contains(said)) {
            let is_long_repeat = said.len() > LONG && step.summary.contains(said);
            let head = line.split_once(": ").filter(|_| is_long_repeat).map(|(head, _)| format!("{head}: the same"));
            seen.push(line.clone());
            kept.push(head.unwrap_or(line));
        }
    }
    kept.truncate(EVIDENCE_PER_STEP);
    step.evidence = kept;
}

impl Chain {
    pub fn from(observation: &Observation, start: &Arc<Finding>) -> Self {
        let mut chain = Self::default();
        let mut likely = false;
        for finding in causes(observation, start) {
            chain.add(observation, finding, likely);
            likely = finding.cause.as_ref().is_some_and(|cause| cause.likely);
        }
        let Some(root) = chain.findings.last().cloned() else { return chain };
        let found = root.investigation.as_deref();
        let origin = found.and_then(|found| found.origin.clone());
        let is_symptom = rules::named(&root.rule)
            .is_some_and(|rule| !matches!(rule.investigates, Investigates::Nothing | Investigates::Agents));
        chain.has_cause = !is_symptom || origin.is_some() || found.is_some_and(|found| found.is_explained);
        // A mere notice, such as an election that is over, leaves nothing to repair.
        let to_repair =
            &chain.findings.iter().rfind(|each| each.signal.severity > Severity::Info).unwrap_or(&root).signal;
        chain.advice = Some(Advice {
            next: to_repair.next.clone(),
            command: to_repair.command.clone(),
            repair: to_repair.repair.clone(),
        });
        if let (Some(origin), Some((site, last))) = (origin, chain.steps.last_mut()) {
            last.evidence.retain(|line| *line != origin.summary && !origin.evidence.contains(line));
            let site = site.clone();
            chain.steps.push((site, origin));
        }
        chain.steps.iter_mut().for_each(|(_, step)| without_repeats(step));
        chain
    }

    fn add(&mut self, observation: &Observation, finding: &Arc<Finding>, likely: bool) {
        let (site, subject) = subject_of(observation, finding);
        let summary = finding.signal.summary.clone();
        let add_new = |lines: &mut Vec<String>, more: Vec<String>| {
            for line in more {
                if !lines.contains(&line) {
                    lines.push(line);
                }
            }
        };
        if let Some(found) = &finding.investigation {
            let of_subject = |lines: &[String]| lines.iter().map(|line| format!("{}: {line}", subject.name)).collect();
            add_new(&mut self.ruled_out, of_subject(&found.ruled_out));
            add_new(&mut self.missing, found.missing.clone());
        }
        let evidence = finding.signal.evidence.clone();
        let shares_investigation =
            |last: &Arc<Finding>| last.investigation.is_some() && last.investigation == finding.investigation;
        match self.steps.last_mut().filter(|(own, last)| *own == site && last.object == subject.object) {
            // The same symptom, as another rule sees it, adds no more than its name.
            Some(_) if self.findings.last().is_some_and(shares_investigation) && finding.cause.is_some() => {}
            Some((_, last)) if self.findings.last().is_some_and(shares_investigation) => {
                add_new(&mut last.evidence, evidence);
            }
            Some((_, last)) => add_new(&mut last.evidence, [vec![summary], evidence].concat()),
            None => self.steps.push((site, ChainStep { summary, evidence, likely, ..subject })),
        }
        self.findings.push(Arc::clone(finding));
    }

    pub fn holds(&self, finding: &Text) -> bool {
        self.findings.iter().any(|each| each.id == *finding)
    }
}
