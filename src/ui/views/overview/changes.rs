//! What was changed and done lately, beside the incidents.

use crate::diagnosis::changes;
use crate::ui::prelude::*;

/// A shift.
const LATELY: Duration = seconds(12 * 3600);

#[derive(Default)]
pub struct Panel {
    building: Derived<Rect, Vec<Line<'static>>>,
    lines: Vec<Line<'static>>,
}

impl Panel {
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        if usize::from(area.height) <= panel_rows(frame) {
            return;
        }
        let body = panel(frame, area, "CHANGES", Tone::Accent, "UTC");
        if let Some(built) = self.building.update(view, body, |view, body| build(view, *body)) {
            self.lines = built;
        }
        lines(frame, body, self.lines.iter().cloned());
    }
}

/// The newest first.
fn build(view: &View, body: Rect) -> Vec<Line<'static>> {
    let (observation, now) = (&view.observation, view.observation.now);
    let (journal, mut all) = (&observation.journal, Vec::new());
    for (_, site) in view.sites() {
        let own = changes::folded(site, now - LATELY).into_iter().filter(|change| !journal.has_caused(change));
        all.extend(own.map(|change| {
            let by = change.by.as_ref().map(|by| format!(", by {by}")).unwrap_or_default();
            (change.at, &site.id, format!("{}{by}", change.summary()), Tone::Plain)
        }));
        let elected = site.raft.elections.iter().filter(|election| now.since(election.at) < LATELY);
        all.extend(elected.map(|election| (election.at, &site.id, "a leader was elected".into(), Tone::Plain)));
    }
    let entries = journal.entries.iter().filter(|entry| {
        now.since(entry.at) < LATELY && view.covers(&entry.site) && observation.site(&entry.site).is_some()
    });
    all.extend(entries.map(|entry| {
        let about = if matches!(entry.kind, EntryKind::Action { .. }) {
            String::new()
        } else {
            format!("{}: ", listed(&entry.names, 1))
        };
        (entry.at, &entry.site, format!("{about}{}", entry.sentence()), Tone::Accent)
    }));
    all.sort_by_key(|(at, ..)| Reverse(*at));
    all.truncate(body.height.into());
    let is_one_site = all.windows(2).all(|pair| pair[0].1 == pair[1].1) && observation.sites().count() <= 2;
    let labels = all.iter().map(|(_, site, ..)| observation.label(site).chars().count());
    let label_width = labels.max().unwrap_or(0).min(20);
    let line = |(at, site, text, tone): &(Time, &SiteId, String, Tone)| {
        let place =
            if is_one_site { String::new() } else { format!("{} ", fit(&observation.label(site), label_width)) };
        let prefix = format!(" {} {place}", at.clock());
        let text = fit(text, usize::from(body.width).saturating_sub(prefix.chars().count()));
        Line::from(vec![Span::styled(prefix, Tone::Faint), Span::styled(text, *tone)])
    };
    let problems = journal
        .problems
        .iter()
        .take(1)
        .flat_map(|why| labelled("", 0, &format!("Not shared: {why}"), Tone::Caution, body.width));
    let none =
        all.is_empty().then(|| Line::styled(format!(" None is known from the last {}.", brief(LATELY)), Tone::Faint));
    problems.chain(all.iter().map(line)).chain(none).collect()
}
