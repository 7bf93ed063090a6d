//! The latest of the timeline, under the incidents.

use crate::ui::prelude::*;

const DAY: Duration = Duration::from_hours(24);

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
        let body = panel(frame, area, "TIMELINE", Tone::Accent, "UTC");
        if let Some(built) = self.building.update(view, body, |view, body| build(view, *body)) {
            self.lines = built;
        }
        lines(frame, body, self.lines.iter().cloned());
    }
}

/// Leaves out routine task events, which `:timeline` has, unless there is room for them all.
fn build(view: &View, body: Rect) -> Vec<Line<'static>> {
    let observation = &view.observation;
    let all = folded(
        observation.timeline.newest_first().filter(|(entry, site)| view.covers(site) && entry.topic != Topic::Finding),
    );
    let crowded = all.len() > body.height.into();
    let notable =
        all.iter().filter(|(entry, _)| !crowded || entry.topic != Topic::Task || entry.severity > Severity::Info);
    let shown: Vec<_> =
        notable.take(body.height.into()).map(|(entry, site)| (entry, observation.label(site))).collect();
    let label_width = shown.iter().map(|(_, label)| label.chars().count()).max().unwrap_or(0).min(20);
    let line = |(entry, label): &(&TimelineEntry, String)| {
        let when = if observation.now.since(entry.at) < DAY { entry.at.clock() } else { entry.at.format("%b %d  ") };
        let prefix = format!(" {when} {} ", fit(label, label_width));
        let text = fit(&entry.text, usize::from(body.width).saturating_sub(prefix.chars().count()));
        Line::from(vec![Span::styled(prefix, Tone::Faint), Span::styled(text, Tone::from(entry.severity))])
    };
    shown.iter().map(line).collect()
}
