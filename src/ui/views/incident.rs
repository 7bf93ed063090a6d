//! The panel of an incident, which is the same at every size.

use crate::actions::Offer;
use crate::diagnosis::rules;
use crate::diagnosis::why::{Answer, causes};
use crate::report::details::Label;
use crate::report::story::{Hurt, Story};
use crate::ui::prelude::*;

const LAST_ENTRIES: usize = 3;
const WIDEST_NAME: usize = 28;

pub fn tone(label: Label) -> Tone {
    match label {
        _ if label.is_caveat() => Tone::Caution,
        Label::Run => Tone::Accent,
        _ => Tone::Plain,
    }
}

fn add_hurt(page: &mut Page, story: &Story, most: usize, now: Time) {
    let shown = if story.hurt.len() > most { &story.hurt[..most - 1] } else { &story.hurt };
    let name_width = shown.iter().map(|each| each.job.chars().count()).max().unwrap_or(0).min(WIDEST_NAME);
    let health = |counts: HealthCounts| [gauges::allocations(counts), Cell::from(counts)];
    let width_of =
        |counts: HealthCounts| health(counts).iter().map(|cell| cell.show(now).chars().count()).sum::<usize>();
    let health_width = shown.iter().filter_map(|each| each.counts.map(width_of)).max().unwrap_or(0);
    for Hurt { finding, job, counts, words } in shown {
        let name = (!job.is_empty()).then(|| Cell::text(fit(job, name_width.max(1))).toned(Tone::Strong));
        let padding = " ".repeat(counts.map_or(0, |counts| health_width - width_of(counts)));
        let words = (!words.is_empty()).then(|| Cell::text(format!("{padding} {words}")));
        let since = Cell::clock(finding.since).toned(Tone::Faint);
        page.cut(
            std::iter::once(since).chain(name).chain(counts.iter().copied().flat_map(health)).chain(words).collect(),
        );
    }
    if shown.len() < story.hurt.len() || story.more_hurt.is_some() {
        page.indented(0, "and more; enter lists every finding", Tone::Faint);
    }
}

/// With the jobs in its chain. `height` limits only how many of those that are hurt get a line.
pub fn page(
    observation: &Observation,
    incident: &Incident,
    finding: &Arc<Finding>,
    height: u16,
) -> (Page, Vec<(SiteId, Key)>) {
    let (story, now) = (Story::of(incident, observation, observation.now), observation.now);
    let standing = if incident.severity().is_some() { "" } else { ", suspected" };
    let mut page = Page::titled(format!("WHY {} {}{standing}", finding.rule, finding.id));
    let space = |page: &mut Page| (height >= 20).then(|| page.blank());
    page.indented(0, format!("{}{}", story.cause, story.doubt()), Tone::Strong);
    story.gist.iter().for_each(|line| page.indented(0, line, Tone::Plain));
    story.caveat.iter().for_each(|(label, text)| page.toned(label.word(), text, Tone::Caution));
    if !story.hurt.is_empty() {
        space(&mut page);
        add_hurt(&mut page, &story, (usize::from(height) / 3).max(3), now);
    }
    space(&mut page);
    page.fact(Label::Impact.word(), &story.impact);
    let entries = story.journal_lines(now).skip(story.journal.len().saturating_sub(LAST_ENTRIES));
    Label::Done.part(entries).into_iter().for_each(|(label, text)| page.toned(label.word(), text, Tone::Caution));
    if let Some(Advice { next, command, repair }) = &story.advice {
        page.fact(Label::Next.word(), next);
        // A rule's own repairs come first in the menu, and its advice names them.
        let has_repairs = causes(observation, finding)
            .any(|each| rules::named(&each.rule).is_some_and(|rule| !rule.repairs.is_empty()));
        match repair.as_ref().filter(|_| !has_repairs) {
            Some(repair) => page.toned(Command::Actions.key(), Offer::of_repair(observation, repair), Tone::Accent),
            None => page.toned(Label::Run.word(), command, Tone::Accent),
        }
    }
    Label::Links.part(story.links.clone()).into_iter().for_each(|(label, text)| page.fact(label.word(), text));
    space(&mut page);
    let evidence = [Label::Seen.part(story.seen.clone()), Label::Unread.part(story.unread.clone())];
    evidence.concat().into_iter().for_each(|(label, text)| page.fact(label.word(), text));
    let (lost, ruled_out) = &story.weighed;
    let weighed = [
        (!lost.is_empty()).then(|| format!("also weighed: {}", listed(lost, 2))),
        (*ruled_out > 0).then(|| format!("{ruled_out} ruled out")),
    ];
    page.toned(Command::Why.key(), weighed.into_iter().flatten().collect::<Vec<_>>().join("; "), Tone::Faint);
    (page, Answer::through(observation, finding).jobs())
}
