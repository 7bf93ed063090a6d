//! One incident on one page, whether it is open or has ended.

use super::document::{Document, fenced, plain};
use crate::diagnosis::changes::Surroundings;
use crate::diagnosis::context::Context;
use crate::diagnosis::why::subject_of;
use crate::report::prelude::*;
use crate::report::story::{Hurt, Story};

/// Changes from this long before its start are listed.
const LEAD_UP: Duration = seconds(900);
const MOST_CHANGES: usize = 8;
const MOST_EVIDENCE: usize = 10;
const MOST_RULED_OUT: usize = 4;

pub struct Told<'a> {
    pub incident: &'a Incident,
    pub ended: Option<Time>,
}

impl Told<'_> {
    /// Of the job that it began in, or else of its region.
    pub fn surroundings<'a>(&self, observation: &'a Observation) -> Option<Surroundings<'a>> {
        let (site, _) = subject_of(observation, &self.incident.root);
        let cx = Context::of(&observation.clusters, &site, observation.now).filter(|cx| !cx.is_consul())?;
        let object = self.incident.root.signal.job().map_or(ObjectRef::Site, ObjectRef::Job);
        Some(Surroundings::of(cx, &object, self.incident.since - LEAD_UP))
    }

    fn changes(&self, observation: &Observation) -> Vec<String> {
        let mut all = self.surroundings(observation).map(|around| around.changes()).unwrap_or_default();
        all.retain(|(_, change)| {
            change.at <= self.ended.unwrap_or(observation.now) && !observation.journal.has_caused(change)
        });
        all.sort_by_key(|(_, change)| change.at);
        let line = |(_, change): &(&SiteId, ChangeRecord)| {
            let by = change.by.as_ref().map(|by| format!(", by {by}")).unwrap_or_default();
            format!("{}Z {}{by}", change.at.clock_seen_from(self.incident.since), change.summary())
        };
        all.iter().skip(all.len().saturating_sub(MOST_CHANGES)).map(line).collect()
    }
}

fn part(title: &str, lines: impl IntoIterator<Item = String>) -> Option<String> {
    match &lines.into_iter().filter(|line| !line.is_empty()).map(plain).collect::<Vec<_>>()[..] {
        [] => None,
        [only] => Some(format!("- **{title}:** {only}")),
        several => Some(format!("- **{title}:**\n  - {}", several.join("\n  - "))),
    }
}

impl Document {
    pub fn incident(&mut self, told: &Told, observation: &Observation) {
        let (Told { incident, ended }, now) = (told, observation.now);
        let (story, root, since) =
            (Story::of(incident, observation, ended.unwrap_or(now)), &incident.root, incident.since);
        let severity = incident.worst.as_ref().map(|worst| worst.severity).or(incident.severity()).unwrap_or_default();
        let (length, site) = (brief(ended.unwrap_or(now).since(since)), observation.label(&root.site));
        let end = ended.map_or(format!("and still open after {length}"), |at| {
            format!("to {}Z, for {length}", at.clock_seen_from(since))
        });
        let worst = incident.worst.as_ref().and_then(|worst| {
            let untold = worst.objects.saturating_sub(worst.summaries.len() as u64);
            let lines = worst.summaries.iter().cloned().chain((untold > 0).then(|| format!("and {untold} more")));
            part(&format!("At its worst, at {}Z", worst.at.clock_seen_from(since)), lines)
        });
        let open = ended.is_none().then_some(&story);
        let hurt_now =
            open.into_iter().flat_map(|story| story.hurt.iter().map(Hurt::sentence).chain(story.more_hurt.clone()));
        let evidence = story.gist.iter().chain(&story.seen).take(MOST_EVIDENCE).cloned();
        let done: Vec<String> = story.journal_lines(since).collect();
        let advice = open.and_then(|story| story.advice.as_ref());
        let left = open.into_iter().flat_map(|story| story.caveat.iter().map(|(_, text)| text.clone()));
        let parts = [
            Some(format!(
                "- **When:** from {since} {end}; `{}` in {}, incident {}",
                root.rule,
                plain(site),
                incident.id
            )),
            worst,
            part("Impact", [story.impact.clone()]),
            part("Evidence", evidence),
            part("Ruled out", root.ruled_out().into_iter().take(MOST_RULED_OUT)),
            part("Not known", story.unread.clone()),
            part("Changes before and during it", told.changes(observation)),
            part("Done", if done.is_empty() { vec!["nothing that the journal holds".into()] } else { done }),
            part("Still open", hurt_now.chain(left)),
            part("Links", story.links.clone()),
            part("Next", advice.map(|advice| advice.next.clone())),
        ];
        let state = if ended.is_some() { "ended" } else { "open" };
        let title = format!("## {}, {state}: {}{}", severity.badge(), plain(&story.cause), story.doubt());
        self.list(&title, parts.into_iter().flatten(), "");
        if let Some(advice) = advice.filter(|advice| !advice.command.is_empty()) {
            self.block(fenced(&advice.command));
        }
    }
}
