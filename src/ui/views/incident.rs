//! The preview of a finding: the chain from its furthest effect to its cause, and what to do.

use super::overview::evidence::tone;
use crate::diagnosis::why::Answer;
use crate::diagnosis::why::ChainStep;
use crate::report::details::{Label, details};
use crate::report::why::heading;
use crate::ui::prelude::*;

/// Lines of evidence for a step that is neither the cause nor the selection.
const EVIDENCE_OF_EFFECT: usize = 1;

/// With the jobs in the chain. `None` once the finding has cleared.
pub fn page(observation: &Observation, id: &Text) -> Option<(Page, Vec<(SiteId, Key)>)> {
    let finding = observation.finding(id)?;
    let answer = Answer::through(observation, finding);
    let standing = if finding.is_confirmed() { "" } else { ", suspected" };
    let mut page = Page::titled(format!("WHY {} {id}{standing}", finding.rule));
    let details = details(finding, observation);
    for (label, text) in details.iter().filter(|(label, _)| label.is_caveat()) {
        page.toned(label.word(), text, Tone::Caution);
    }
    let steps = &answer.chain.steps;
    for (position, (site, step)) in steps.iter().enumerate() {
        let (is_last, indent) = (position + 1 == steps.len(), position.min(4) * 2);
        let branch = if position == 0 { String::new() } else { format!("{}└ ", " ".repeat(indent - 2)) };
        let title = Cell::text(format!("{branch}{}", heading(position, step))).toned(if is_last {
            Tone::from(&**finding)
        } else {
            Tone::Strong
        });
        page.cells("", std::iter::once(title).chain(health(observation, site, step)).collect());
        page.indented(indent + 2, &step.summary, Tone::Plain);
        let is_selected = step.evidence.iter().any(|line| finding.signal.evidence.first() == Some(line));
        for line in step.evidence.iter().take(if is_last || is_selected { usize::MAX } else { EVIDENCE_OF_EFFECT }) {
            page.indented(indent + 2, line, if is_last { Tone::Plain } else { Tone::Faint });
        }
    }
    page.blank();
    let mut rest = conclusion(&answer, observation);
    let advice = rest.split_off(
        rest.iter().position(|(label, _)| matches!(label, Label::Waits | Label::Next)).unwrap_or(rest.len()),
    );
    let of_finding = |wanted| details.iter().filter(move |(label, _)| *label == wanted).cloned();
    for (label, text) in of_finding(Label::Impact).chain(advice).chain(rest).chain(of_finding(Label::Why)) {
        page.toned(
            label.word(),
            text,
            if matches!(label, Label::Why | Label::RuledOut | Label::More) { Tone::Faint } else { tone(label) },
        );
    }
    Some((page, answer.jobs()))
}

fn health(observation: &Observation, site: &SiteId, step: &ChainStep) -> Vec<Cell> {
    let Some(ObjectRef::Job(job)) = &step.object else { return Vec::new() };
    let counts = observation.site(site).and_then(|(_, site)| site.job_health.get(job).copied());
    counts.map(|counts| vec![gauges::allocations(counts), counts.into()]).unwrap_or_default()
}
