//! The selection's page beside its list. It reads from the cluster only once the cursor has come to rest.

use super::details::{self, Lines, LogTail, Monitor};
use super::incident;
use super::moment::Moment;
use crate::report::rows::rows;
use crate::report::story::leading;
use crate::ui::prelude::*;
use crate::ui::widgets::task::REST;
use crate::ui::widgets::usage;

type Jobs = Vec<(SiteId, Key)>;

pub struct Preview {
    page: Page,
    /// Those whose evidence the page shows.
    jobs: Jobs,
    /// What is shown, and since when.
    shown: Option<(Target, std::time::Instant)>,
    building: Derived<(Target, Option<Time>, u16), (Page, Jobs)>,
    monitor: Monitor,
    log_tail: LogTail,
    moment: Moment,
    /// What ages on the page count up to.
    moment_shown: Time,
}

impl Preview {
    pub fn new(handles: &Handles) -> Self {
        Self {
            page: Page::titled("PREVIEW"),
            jobs: Vec::new(),
            shown: None,
            building: Derived::default(),
            monitor: Monitor::new(handles),
            log_tail: LogTail::new(handles),
            moment: Moment::new(handles),
            moment_shown: Time::default(),
        }
    }

    /// Ends its reads, for as long as it is not drawn.
    pub fn close(&mut self) {
        self.monitor.stop();
        self.log_tail.stop();
        self.moment.stop();
        self.jobs.clear();
        self.shown = None;
    }

    /// The rows that the page took in the last frame, with its frame.
    pub fn height(&self, frame: &Frame, width: u16) -> usize {
        self.page.lay_out(width.saturating_sub(panel_columns(frame)), self.moment_shown, usize::MAX).0.len()
            + panel_rows(frame)
    }

    pub fn interest(&self, view: &View) -> Interest {
        let rested = self.shown.iter().filter(|(_, since)| since.elapsed() >= REST);
        let targets = rested.flat_map(|(target, _)| {
            std::iter::once(target).chain(self.page.links().filter(|link| is_allocation(link)))
        });
        Interest { reads: usage::reads(view, targets.cloned()), ..Interest::in_jobs(self.jobs.clone()) }
    }

    /// `time` is that of an entry of the timeline or of the event stream.
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View, target: Option<Target>, time: Option<Time>) {
        let is_shown = target.is_some();
        self.build(view, target, time, area.height);
        if is_shown {
            self.show(frame, area);
        }
    }

    pub fn build(&mut self, view: &View, target: Option<Target>, time: Option<Time>, height: u16) {
        let Some(target) = target else { return self.close() };
        if self.shown.as_ref().is_none_or(|(shown, _)| *shown != target) {
            self.shown = Some((target.clone(), std::time::Instant::now()));
        }
        let past = time.and_then(|time| self.moment.follow(time, view));
        let (is_of_entry, view) = (past.is_some(), past.as_ref().unwrap_or(view));
        let (checks, tail) = (self.monitor.follow(&target, view), self.log_tail.follow(&target, view));
        let built = self.building.update(view, (target, time, height), move |view, (target, time, height)| {
            let (mut page, jobs) = build(view, target, *height, checks.as_ref(), tail);
            if let Some(time) = time {
                let (shown, then) = (view.observation.now.clock(), time.clock_seen_from(view.observation.now));
                page.put_first(if is_of_entry {
                    format!("As it was then, at {shown}Z.")
                } else {
                    format!("As it is at {shown}Z. {} rewinds to {then}Z.", Command::Then.key())
                });
            }
            (page, if is_of_entry { Vec::new() } else { jobs })
        });
        if let Some(built) = built {
            (self.page, self.jobs) = built;
            self.moment_shown = view.observation.now;
        }
    }

    pub fn show(&self, frame: &mut Frame, area: Rect) {
        let mut text =
            self.page.lay_out(area.width.saturating_sub(panel_columns(frame)), self.moment_shown, usize::MAX).0;
        let more = if text.len() + panel_rows(frame) > area.height.into() { "enter shows all" } else { "" };
        let body = panel(frame, area, &self.page.title, Tone::Accent, more);
        if let Some(last) = text.get_mut(usize::from(body.height).saturating_sub(1)).filter(|_| !more.is_empty()) {
            *last = Line::styled(" …", Tone::Faint);
        }
        lines(frame, body, text);
    }
}

fn is_allocation(link: &Target) -> bool {
    matches!(link.object, ObjectRef::Allocation(_))
}

fn build(view: &View, target: &Target, height: u16, checks: Option<&Checks>, tail: Option<Lines>) -> (Page, Jobs) {
    if let ObjectRef::Finding(id) = &target.object
        && let Some((own, finding)) = view.observation.incident_of(id).zip(view.observation.finding(id))
        && leading(own, &rows(own, &view.observation)).id == *id
    {
        return incident::page(&view.observation, own, finding, height);
    }
    let mut page = details::build(target, &view.observation, checks);
    page.shorten_tables((usize::from(height) / 6).max(4));
    if let Some((tail, (cluster, _))) = tail.zip(view.observation.site(&target.site)) {
        tail.add_to(&mut page, cluster);
    }
    (page, Vec::new())
}
