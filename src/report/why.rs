//! The text and the JSON of `why`. Fields may be added to the JSON; none is ever renamed or removed.

use serde_json::{Value, json};

use super::json::SCHEMA;
use crate::cluster::{ChainStep, ObjectRef, SiteId, brief, counted, listed};
use crate::diagnosis::observation::Observation;
use crate::diagnosis::why::{Answer, TargetHealth};

const INCIDENTS_TOLD: usize = 10;

/// What follows the chain, with a label on the first line of each part.
pub fn conclusion(answer: &Answer) -> Vec<(&'static str, String)> {
    let chain = &answer.chain;
    let part = |label, lines: Vec<String>| std::iter::once(label).chain(std::iter::repeat("")).zip(lines);
    let not_found = (!chain.steps.is_empty() && !chain.has_cause)
        .then(|| "cause not found; the last step is only a symptom".to_owned());
    let affects = (!answer.affects.is_empty()).then(|| listed(answer.affects.iter().map(|each| &each.name), 12));
    let others = answer.other_findings.iter().map(|each| {
        let standing = if each.is_confirmed() { "" } else { "suspected " };
        let explained = each.investigation.as_ref().filter(|found| found.is_explained && chain.steps.is_empty());
        let conclusion = explained.and_then(|found| found.evidence.last()).map(|line| format!("; {line}"));
        format!("{standing}{} [{}]: {}{}", each.rule, each.id, each.signal.summary, conclusion.unwrap_or_default())
    });
    let earlier = answer.earlier.iter().map(|(at, each)| {
        format!("{} for {} until {at}: {}", each.rule, brief(at.since(each.since)), each.signal.summary)
    });
    let unconfirmed = !chain.findings.is_empty() && chain.findings.iter().all(|each| !each.is_confirmed());
    part("Result", not_found.into_iter().collect())
        .chain(part(
            "State",
            unconfirmed
                .then(|| "suspected: it has not yet lasted long enough to be confirmed".into())
                .into_iter()
                .collect(),
        ))
        .chain(part(
            if answer.health == TargetHealth::Healthy { "Needed by" } else { "Affects" },
            affects.into_iter().collect(),
        ))
        .chain(part("Ruled out", chain.ruled_out.clone()))
        .chain(part("Not known", chain.missing.clone()))
        .chain(part("Also", others.take(4).collect()))
        .chain(part("Earlier", earlier.take(4).collect()))
        .chain(chain.advice.iter().flat_map(|advice| [("Next", advice.next.clone()), ("Run", advice.command.clone())]))
        .collect()
}

/// `job web`, `because of job api`, `likely because of version 3`
pub fn heading(position: usize, step: &ChainStep) -> String {
    let link = match () {
        () if position == 0 => "",
        () if step.likely => "likely because of ",
        () => "because of ",
    };
    match step.kind {
        "change" | "vault" => format!("{link}{}", step.name),
        "nodes" => format!("{link}nodes with {}", step.name),
        kind => format!("{link}{kind} {}", step.name),
    }
}

pub fn headline(answer: &Answer, observation: &Observation) -> String {
    let (target, place) = (&answer.target, observation.label(&answer.site));
    let summary = answer.chain.steps.first().filter(|(_, first)| first.summary == target.summary);
    let detail = summary.map_or(format!(": {}", target.summary), |_| String::new());
    let place = if target.name == place { String::new() } else { format!(" in {place}") };
    let word = if answer.is_critical_but_up(observation) { "critical" } else { answer.health.word() };
    format!("{}: {}{place}{detail}", word.to_uppercase(), heading(0, target))
}

pub fn text(answer: &Answer, observation: &Observation) -> String {
    let step = |(position, (_, step)): (usize, &(SiteId, ChainStep))| {
        let evidence = step.evidence.iter().map(|line| format!("\n     {line}"));
        format!("{}. {}\n   {}{}", position + 1, heading(position, step), step.summary, evidence.collect::<String>())
    };
    let steps: Vec<String> = answer.chain.steps.iter().enumerate().map(step).collect();
    let rest: Vec<String> = conclusion(answer).into_iter().map(|(label, text)| format!("{label:<11}{text}")).collect();
    let parts = [headline(answer, observation), steps.join("\n"), rest.join("\n")];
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
    json!({"kind": step.kind, "name": step.name, "namespace": namespace})
}

pub fn json(answer: &Answer) -> Value {
    let step = |(site, step): &(SiteId, ChainStep)| {
        let mut value = named(step);
        value["region"] = json!(site.name);
        value["summary"] = json!(step.summary);
        value["evidence"] = json!(step.evidence);
        value["likely"] = json!(step.likely);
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
        "cause_found": chain.has_cause,
        "affects": answer.affects.iter().map(named).collect::<Vec<_>>(),
        "ruled_out": chain.ruled_out,
        "missing": chain.missing,
        "findings": chain.findings.iter().map(|each| &each.id).collect::<Vec<_>>(),
        "rules": chain.findings.iter().map(|each| each.rule).collect::<Vec<_>>(),
        "other_findings": answer.other_findings.iter().map(|each| &each.id).collect::<Vec<_>>(),
        "earlier": answer.earlier.iter().map(|(at, each)| json!({
            "rule": each.rule, "since": each.since.to_string(), "until": at.to_string(), "summary": each.signal.summary,
        })).collect::<Value>(),
        "next": advice.map(|advice| &advice.next),
        "command": advice.map(|advice| &advice.command),
    })
}

/// The worst incident's chain stands at the top as well, so that one reader serves with and without a target.
pub fn json_of_incidents(answers: &[Answer], health: TargetHealth, observation: &Observation) -> Value {
    let all: Vec<Value> = answers.iter().map(json).collect();
    let of_worst = |field: &str| all.first().map_or(json!([]), |worst| worst[field].clone());
    json!({
        "schema": SCHEMA,
        "health": health.word(),
        "chain": of_worst("chain"),
        "affects": of_worst("affects"),
        "ruled_out": of_worst("ruled_out"),
        "missing": observation.not_checked.iter().map(|each| observation.describe(each)).collect::<Vec<_>>(),
        "incidents": all,
    })
}
