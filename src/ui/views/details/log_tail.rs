//! The last lines that one of a job's tasks has written, for its preview.

use std::time::Duration;

use tokio::sync::watch;

use crate::model::{Failure, ObjectRef, SiteId, Text, seconds};
use crate::ui::handles::Handles;
use crate::ui::targets;
use crate::ui::view::{Target, View};
use crate::ui::widgets::cell::Cell;
use crate::ui::widgets::page::Page;
use crate::ui::widgets::task::Task;
use crate::ui::widgets::theme::Tone;

const EVERY: Duration = seconds(10);

/// The region, the allocation and the task.
type Source = (SiteId, Text, Text);

#[derive(Clone)]
pub struct Lines {
    title: String,
    lines: Result<Vec<Text>, Failure>,
}

/// Polls for as long as it is kept.
pub struct LogTail {
    handles: Handles,
    running: Option<(Source, watch::Receiver<Option<Lines>>, Task<()>)>,
}

impl LogTail {
    pub fn new(handles: &Handles) -> Self {
        Self { handles: handles.clone(), running: None }
    }

    pub fn stop(&mut self) {
        self.running = None;
    }

    pub fn follow(&mut self, target: &Target, view: &View) -> Option<Lines> {
        let connections = self.handles.runner.connections.clone();
        let is_allowed = self.handles.may_quote && !view.is_past && connections.transport(&target.site).is_ok();
        let wanted = is_allowed.then(|| source(target, view)).flatten();
        if wanted.as_ref() != self.running.as_ref().map(|(source, ..)| source) {
            self.running = wanted.map(|source| {
                let ((sender, latest), (site, allocation, task)) = (watch::channel(None), source.clone());
                let polls = async move {
                    loop {
                        let lines = connections.last_lines(&site, &allocation, &task).await;
                        sender.send_replace(Some(Lines {
                            title: format!("The log of {task} in {}", allocation.short()),
                            lines,
                        }));
                        tokio::time::sleep(EVERY).await;
                    }
                };
                (source, latest, Task::start_after_rest(&self.handles.redraw, polls))
            });
        }
        self.running.as_ref()?.1.borrow().clone()
    }
}

/// An allocation that is not healthy, if the job has one.
fn source(target: &Target, view: &View) -> Option<Source> {
    let ObjectRef::Job(_) = target.object else { return None };
    let site = view.observation.site(&target.site)?.1;
    let all = targets::allocations(target, &view.observation).into_iter().map(|(_, each)| each);
    let chosen = all.min_by_key(|each| (each.is_terminal(), site.was_counted_healthy(each)))?;
    let is_main = |name| site.workload.group_of(chosen).is_none_or(|group| group.is_main_task(name));
    let task = chosen.tasks().iter().find(|task| is_main(&task.name))?;
    Some((target.site.clone(), chosen.id.clone(), task.name.clone()))
}

impl Lines {
    pub fn add_to(self, page: &mut Page) {
        let cells = match self.lines {
            Ok(lines) if lines.is_empty() => vec![Cell::text("Nothing has been written yet.").toned(Tone::Faint)],
            Ok(lines) => lines.into_iter().map(|line| Cell::text(line).toned(Tone::Faint)).collect(),
            Err(failure) => vec![Cell::text(format!("not read: {failure}")).toned(Tone::Caution)],
        };
        page.table(&self.title, &[""], cells.into_iter().map(|cell| (vec![cell], None)));
    }
}
