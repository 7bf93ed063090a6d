//! The selection's page beside its list. It reads from the cluster only once the cursor has come to rest.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::details::{self, LogTail, Monitor};
use super::incident;
use crate::model::{Key, ObjectRef, SiteId, Time};
use crate::ui::handles::Handles;
use crate::ui::view::{Target, View};
use crate::ui::widgets::derived::Derived;
use crate::ui::widgets::page::Page;
use crate::ui::widgets::theme::Tone;
use crate::ui::widgets::{lines, panel, panel_columns, panel_rows};

type Jobs = Vec<(SiteId, Key)>;

pub struct Preview {
    page: Page,
    /// Those whose evidence the page shows.
    pub jobs: Jobs,
    building: Derived<(Target, Option<Time>, u16), (Page, Jobs)>,
    monitor: Monitor,
    log_tail: LogTail,
}

impl Preview {
    pub fn new(handles: &Handles) -> Self {
        Self {
            page: Page::titled("PREVIEW"),
            jobs: Vec::new(),
            building: Derived::default(),
            monitor: Monitor::new(handles),
            log_tail: LogTail::new(handles),
        }
    }

    /// Ends its reads, for as long as it is not drawn.
    pub fn close(&mut self) {
        self.monitor.stop();
        self.log_tail.stop();
        self.jobs.clear();
    }

    /// `time` is that of an entry of the timeline or of the event stream.
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View, target: Option<Target>, time: Option<Time>) {
        let Some(target) = target else { return self.close() };
        let (usage, tail) = (self.monitor.follow(&target, view), self.log_tail.follow(&target, view));
        let built = self.building.update(view, (target, time, area.height), move |view, (target, time, height)| {
            if let ObjectRef::Finding(id) = &target.object
                && let Some(built) = incident::page(&view.observation, id)
            {
                return built;
            }
            let mut page = details::build(target, &view.observation, usage.as_ref());
            page.shorten_tables((usize::from(*height) / 6).max(4));
            if let Some((tail, (cluster, _))) = tail.zip(view.observation.site(&target.site)) {
                tail.add_to(&mut page, cluster);
            }
            if let Some(time) = time {
                page.blank();
                page.indented(
                    0,
                    format!("This is its state at {}Z. T rewinds to {}Z.", view.observation.now.clock(), time.clock()),
                    Tone::Faint,
                );
            }
            (page, Vec::new())
        });
        if let Some(built) = built {
            (self.page, self.jobs) = built;
        }
        let text =
            self.page.lay_out(area.width.saturating_sub(panel_columns(frame)), view.observation.now, usize::MAX).0;
        let more = if text.len() + panel_rows(frame) > area.height.into() { "enter shows all" } else { "" };
        let body = panel(frame, area, &self.page.title, Tone::Accent, more);
        lines(frame, body, text);
    }
}
