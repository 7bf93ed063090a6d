//! Pages that are read from the cluster when they are opened.

mod diff;
mod directory;
mod versions;

pub use self::diff::diff;
pub use self::directory::directory;
pub use self::versions::versions;
use super::pager::Pager;
use crate::ui::prelude::*;

/// Makes the page, with or without its secrets.
type Render = Box<dyn Fn(bool) -> Page + Send>;

pub struct Fetched {
    title: String,
    subject: Target,
    pager: Pager,
    task: Task<Result<Render, Failure>>,
    render: Option<Render>,
    revealed: bool,
}

impl Fetched {
    fn new<T: Send + 'static>(
        title: String,
        subject: Target,
        handles: &Handles,
        read: impl Future<Output = Result<T, Failure>> + Send + 'static,
        fill: impl Fn(&mut Page, &T, bool) + Send + 'static,
    ) -> Self {
        let mut waiting = Page::titled(&title);
        waiting.verbatim("Reading…".into(), Tone::Faint);
        let heading = title.clone();
        let task = Task::start(&handles.redraw, async move {
            let data = read.await?;
            Ok(Box::new(move |reveal| {
                let mut page = Page::titled(&heading);
                fill(&mut page, &data, reveal);
                page
            }) as Render)
        });
        Self { title, subject, pager: Pager::of(waiting), task, render: None, revealed: false }
    }
}

impl Screen for Fetched {
    fn refresh(&mut self, _view: &View) {
        match self.task.take() {
            Some(Ok(render)) => self.pager.replace(self.render.insert(render)(self.revealed)),
            Some(Err(failure)) => {
                let mut page = Page::titled(&self.title);
                page.toned("Not read", failure, Tone::Caution);
                self.pager.replace(page);
            }
            None => {}
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        self.pager.draw(frame, area, view);
    }

    fn name(&self) -> String {
        self.pager.name()
    }

    fn commands(&self) -> &'static [Command] {
        match self.subject.object {
            ObjectRef::Versions(..) => {
                &[Command::Open, Command::Reveal, Command::Actions, Command::Save, Command::Help]
            }
            ObjectRef::Directory(..) => &[Command::Open, Command::CopyCli, Command::GoTo, Command::Help],
            _ => &[Command::Reveal, Command::Save, Command::GoTo, Command::Help],
        }
    }

    fn perform(&mut self, command: Command) -> Option<Effect> {
        if let Some(render) = self.render.as_ref().filter(|_| command == Command::Reveal) {
            self.revealed = !self.revealed;
            self.pager.replace(render(self.revealed));
        }
        self.pager.perform(command)
    }

    fn click(&mut self, at: Position) -> bool {
        self.pager.click(at)
    }

    fn selection(&self) -> Option<Target> {
        self.pager.selection()
    }

    fn reads_the_cluster(&self) -> bool {
        true
    }
    fn subject(&self) -> Option<Target> {
        Some(self.subject.clone())
    }

    fn text(&self, view: &View) -> Vec<String> {
        self.pager.text(view)
    }
}
