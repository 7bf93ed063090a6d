//! The text and the JSON of `why`. Fields may be added to the JSON; none is ever renamed or removed.

use super::details::Label;
use super::json::SCHEMA;
use crate::diagnosis::why::{ChainStep, RankedCause, TargetHealth};
use crate::report::prelude::*;

const INCIDENTS_TOLD: usize = 10;

/// What comes before the chain. Nothing for a target that is healthy.
pub fn cause(answer: &Answer) -> Option<(Label, String)> {
    let chain = &answer.chain;
    let (_, last) = chain.steps.last()?;
    if !chain.has_cause {
        return Some((Label::Result, "cause not found; the last step is only a symptom".into()));
    }
    let confidence = chain.candidates.first().map(|first| format!(" ({})", first.confidence)).unwrap_or_default();
    let words = chain.findings.last().map_or(format!("{}: {}", last.name, last.summary), |root| root.cause_in_brief());
    Some((Label::Cause, format!("{words}{confidence}")))
}

/// What follows the chain, with a label on the first line of each part: what to do first, and what was weighed last.
pub fn conclusion(answer: &Answer, observation: &Observation) -> Vec<(Label, String)> {
    let (chain, now) = (&answer.chain, observation.now);
    let affects = (!answer.affects.is_empty()).then(|| listed(answer.affects.iter().map(|step| &step.name), 12));
    let others = answer.other_findings.iter().map(|other| {
        let standing = if other.is_confirmed() { "" } else { "suspected " };
        let explained = other.investigation.as_ref().filter(|_| other.has_cause() && chain.steps.is_empty());
        let conclusion = explained.and_then(|found| found.evidence.last()).map(|line| format!("; {line}"));
        format!("{standing}{} [{}]: {}{}", other.rule, other.id, other.summary(), conclusion.unwrap_or_default())
    });
    let earlier = answer.earlier.iter().map(|(at, ended)| {
        format!("{} for {} until {at}: {}", ended.rule, brief(at.since(ended.since)), ended.summary())
    });
    let is_suspected = !chain.findings.is_empty() && chain.findings.iter().all(|finding| !finding.is_confirmed());
    let (leader, others_weighed) = chain.candidates.split_at(usize::from(chain.has_cause).min(chain.candidates.len()));
    let side = |facts: fn(&RankedCause) -> &Vec<String>| {
        leader.iter().map(facts).filter(|all| !all.is_empty()).map(|all| all.join("; ")).collect::<Vec<_>>()
    };
    let weighed = |candidate: &RankedCause| {
        let sides = [("for", &candidate.speaks_for), ("against", &candidate.speaks_against)];
        let sides = sides
            .into_iter()
            .filter(|(_, facts)| !facts.is_empty())
            .map(|(side, facts)| format!(". Speaks {side} it: {}", facts.join("; ")));
        format!("{}, {}{}", heading(0, &candidate.subject), candidate.confidence, sides.collect::<String>())
    };
    [
        Label::Noticed.part(answer.examination.anomalies.iter().map(|each| each.sentence(now))),
        Label::State.part(is_suspected.then(|| "suspected: it has not yet lasted long enough to be confirmed".into())),
        (if answer.health == TargetHealth::Healthy { Label::NeededBy } else { Label::Affects }).part(affects),
        Label::Waits.part(answer.waits(observation).iter().map(|wait| wait.sentence(now))),
        chain
            .advice
            .iter()
            .flat_map(|advice| [(Label::Next, advice.next.clone()), (Label::Run, advice.command.clone())])
            .collect(),
        Label::NotKnown.part(missing(answer).cloned()),
        Label::Also.part(others.take(4)),
        Label::Earlier.part(earlier.take(4)),
        Label::For.part(side(|leader| &leader.speaks_for)),
        Label::Against.part(side(|leader| &leader.speaks_against)),
        Label::Perhaps.part(others_weighed.iter().map(weighed)),
        Label::RuledOut.part(chain.ruled_out.clone()),
    ]
    .concat()
}

fn missing(answer: &Answer) -> impl Iterator<Item = &String> {
    let of_chain = &answer.chain.missing;
    of_chain.iter().chain(answer.examination.missing.iter().filter(|line| !of_chain.contains(line)))
}

/// `job web`, `because of job api`, `likely because of version 3`
pub fn heading(position: usize, step: &ChainStep) -> String {
    let link = match () {
        () if position == 0 => "",
        () if step.likely => "likely because of ",
        () => "because of ",
    };
    match step.kind {
        ObjectKind::Change | ObjectKind::Vault => format!("{link}{}", step.name),
        ObjectKind::Nodes => format!("{link}nodes with {}", step.name),
        ObjectKind::Path => format!("{link}the path to {}", step.name),
        ObjectKind::Intention => format!("{link}the intentions of {}", step.name),
        ObjectKind::Limit => format!("{link}the CPU limit of {}", step.name),
        kind => format!("{link}{kind} {}", step.name),
    }
}

pub fn headline(answer: &Answer, observation: &Observation) -> String {
    let (target, place) = (&answer.target, observation.label(&answer.site));
    let summary = answer.chain.steps.first().filter(|(_, first)| first.summary == target.summary);
    let detail = summary.map_or(format!(": {}", target.summary), |_| String::new());
    let place = if target.name == place { String::new() } else { format!(" in {place}") };
    let word = if answer.is_critical_but_up(observation) { "critical" } else { answer.health.word() };
    let stands_out =
        answer.examination.anomalies.first().filter(|_| answer.health == TargetHealth::Healthy).map_or("", |first| {
            match first.kind {
                AnomalyKind::Log(_) => "; but see what it logs",
                AnomalyKind::Crashed { .. } => "; but it has crashed lately",
                _ => "; but see what it uses",
            }
        });
    format!("{}: {}{place}{detail}{stands_out}", word.to_uppercase(), heading(0, target))
}

pub fn text(answer: &Answer, observation: &Observation) -> String {
    let step = |(position, (_, step)): (usize, &(SiteId, ChainStep))| {
        let evidence = step.evidence.iter().map(|line| format!("\n     {line}"));
        format!("{}. {}\n   {}{}", position + 1, heading(position, step), step.summary, evidence.collect::<String>())
    };
    let steps: Vec<String> = answer.chain.steps.iter().enumerate().map(step).collect();
    let line = |(label, text): (Label, String)| format!("{:<11}{text}", label.word());
    let first: Vec<String> = std::iter::once(headline(answer, observation)).chain(cause(answer).map(line)).collect();
    let rest: Vec<String> = conclusion(answer, observation).into_iter().map(line).collect();
    let parts = [first.join("\n"), steps.join("\n"), rest.join("\n")];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

pub fn text_of_incidents(answers: &[Answer], health: TargetHealth, observation: &Observation) -> String {
    let count = counted(answers.len(), "incident");
    let unseen = observation.blind_spots().next().map(|each| format!("; {}", observation.describe(each)));
    let mut parts = vec![format!(
        "{}: {count} in {}{}",
        health.word().to_uppercase(),
        observation.inventory(),
        unseen.unwrap_or_default()
    )];
    parts.extend(answers.iter().take(INCIDENTS_TOLD).map(|answer| text(answer, observation)));
    parts.extend(
        answers
            .len()
            .checked_sub(INCIDENTS_TOLD)
            .filter(|rest| *rest > 0)
            .map(|rest| format!("{rest} more; -o json has them all")),
    );
    parts.extend(super::text::not_checked(observation));
    parts.join("\n\n")
}

fn named(step: &ChainStep) -> Value {
    let namespace = match &step.object {
        Some(ObjectRef::Job(key) | ObjectRef::Service(key)) => key.namespace.clone().non_empty(),
        _ => None,
    };
    json!({"kind": step.kind.to_string(), "name": step.name, "namespace": namespace})
}

fn anomaly(anomaly: &Anomaly, now: Time) -> Value {
    let Anomaly { job, task, allocations, kind } = anomaly;
    let pattern = if let AnomalyKind::Log(news) = kind { Some(&news.pattern) } else { None };
    json!({
        "kind": <&str>::from(kind), "summary": anomaly.sentence(now), "namespace": job.namespace, "job": job.name, "task": task,
        "allocations": allocations, "line": pattern.map(|own| &own.example), "count": pattern.map(|own| own.count),
        "since": pattern.and_then(|own| own.first).map(|at| at.to_string()),
    })
}

pub fn json(answer: &Answer, observation: &Observation) -> Value {
    let now = observation.now;
    let step = |(site, step): &(SiteId, ChainStep)| {
        let mut value = named(step);
        value["region"] = json!(site.name);
        value["summary"] = json!(step.summary);
        value["evidence"] = json!(step.evidence);
        value["likely"] = json!(step.likely);
        value
    };
    let candidate = |candidate: &RankedCause| {
        let mut value = named(&candidate.subject);
        value["job"] = json!(candidate.job.as_ref().map(|job| &job.name));
        value["confidence"] = json!(candidate.confidence.to_string());
        value["for"] = json!(candidate.speaks_for);
        value["against"] = json!(candidate.speaks_against);
        value
    };
    let (chain, advice) = (&answer.chain, answer.chain.advice.as_ref());
    json!({
        "schema": SCHEMA,
        "cluster": answer.site.cluster,
        "region": answer.site.name,
        "target": named(&answer.target),
        "health": answer.health.word(),
        "summary": answer.target.summary,
        "chain": chain.steps.iter().map(step).collect::<Vec<_>>(),
        "candidates": chain.candidates.iter().map(candidate).collect::<Vec<_>>(),
        "cause_found": chain.has_cause,
        "affects": answer.affects.iter().map(named).collect::<Vec<_>>(),
        "ruled_out": chain.ruled_out,
        "observations": answer.examination.anomalies.iter().map(|each| anomaly(each, now)).collect::<Value>(),
        "missing": missing(answer).collect::<Vec<_>>(),
        "findings": chain.findings.iter().map(|each| &each.id).collect::<Vec<_>>(),
        "rules": chain.findings.iter().map(|each| each.rule).collect::<Vec<_>>(),
        "other_findings": answer.other_findings.iter().map(|each| &each.id).collect::<Vec<_>>(),
        "earlier": answer.earlier.iter().map(|(at, each)| json!({
            "rule": each.rule, "since": each.since.to_string(), "until": at.to_string(), "summary": each.summary(),
        })).collect::<Value>(),
        "next_try": answer.waits(observation).iter().map(|wait| wait.first_try).min().map(|at| at.to_string()),
        "next": advice.map(|advice| &advice.next),
        "command": advice.map(|advice| &advice.command),
    })
}

/// The worst incident's chain stands at the top as well, so that one reader serves with and without a target.
pub fn json_of_incidents(answers: &[Answer], health: TargetHealth, observation: &Observation) -> Value {
    let all: Vec<Value> = answers.iter().map(|answer| json(answer, observation)).collect();
    let of_worst = |field: &str| all.first().map_or(json!([]), |worst| worst[field].clone());
    json!({
        "schema": SCHEMA,
        "health": health.word(),
        "chain": of_worst("chain"),
        "candidates": of_worst("candidates"),
        "observations": of_worst("observations"),
        "affects": of_worst("affects"),
        "ruled_out": of_worst("ruled_out"),
        "missing": observation.not_checked.iter().map(|each| observation.describe(each)).collect::<Vec<_>>(),
        "incidents": all,
    })
}
