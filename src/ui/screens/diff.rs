//! A stale file against a fresh sibling's. The text may hold secrets, so it is fetched only on request.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::Screen;
use super::pager::Pager;
use crate::model::{Failure, Finding, Object, Text};
use crate::ui::commands::Command;
use crate::ui::theme::Tone;
use crate::ui::widgets::page::Page;
use crate::ui::widgets::task::Task;
use crate::ui::{Links, View};

pub struct Diff {
    title: String,
    pager: Pager,
    task: Task<Result<Vec<Text>, Failure>>,
}

impl Diff {
    /// `None` unless the finding is about a file.
    pub(in crate::ui) fn of(finding: &Finding, links: &Links) -> Option<Self> {
        let subject = &finding.diagnosis.subject;
        let Some(Object::Allocation(fresh)) = finding.diagnosis.related.first().cloned() else { return None };
        let (site, path, stale) = (finding.site.clone(), subject.file.clone()?, subject.allocation.clone()?);
        let title = format!("DIFF {path}: - stale {}, + fresh {}", stale.short(), fresh.short());
        let mut page = Page::titled(&title);
        page.verbatim("Reading both files…".into(), Tone::Faint);
        let directory = links.operator.directory.clone();
        let task = Task::start(&links.redraw, async move { directory.diff(&site, &path, &stale, &fresh).await });
        Some(Self { title, pager: Pager::of(page), task })
    }
}

impl Screen for Diff {
    fn refresh(&mut self, _view: &View) {
        let Some(outcome) = self.task.take() else { return };
        let mut page = Page::titled(&self.title);
        match outcome {
            Err(failure) => page.toned("Not read", failure, Tone::Caution),
            Ok(lines) if lines.is_empty() => page.verbatim("The two files are the same now.".into(), Tone::Good),
            Ok(lines) => {
                for line in lines {
                    let tones = [('-', Tone::Bad), ('+', Tone::Good), ('@', Tone::Faint)];
                    let tone = tones.into_iter().find(|(sign, _)| line.starts_with(*sign)).unwrap_or_default().1;
                    page.verbatim(line, tone);
                }
            }
        }
        self.pager.replace(page);
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        self.pager.draw(frame, area, view);
    }

    fn commands(&self) -> &'static [Command] {
        &[Command::GoTo, Command::Help]
    }

    fn perform(&mut self, command: Command) {
        self.pager.perform(command);
    }
}
