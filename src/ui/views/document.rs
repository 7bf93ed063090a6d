//! An object's JSON or an allocation's file, fetched once.

use super::details::name_of;
use crate::client::lookup::LineBuffer;
use crate::client::lookup::line_buffer::Label;
use crate::ui::prelude::*;
use crate::ui::widgets::scroll::Scroll;

pub struct Document {
    target: Target,
    title: String,
    handles: Handles,
    revealed: bool,
    /// A job's source, in place of its JSON.
    as_written: bool,
    /// `None` once it has answered.
    task: Option<Task<Result<LineBuffer, Failure>>>,
    scroll: Scroll,
}

impl Document {
    pub fn new(target: Target, handles: &Handles, observation: &Observation) -> Self {
        Self::open(target, false, handles, observation)
    }

    pub fn open(target: Target, as_written: bool, handles: &Handles, observation: &Observation) -> Self {
        let title = match &target.object {
            _ if as_written => format!("SPECIFICATION of {}", name_of(&target, observation)),
            ObjectRef::File(allocation, path) => format!("FILE {} {path}", allocation.short()),
            _ => format!("JSON of {}", name_of(&target, observation)),
        };
        let mut document = Self {
            target,
            title,
            handles: handles.clone(),
            revealed: false,
            as_written,
            task: None,
            scroll: Scroll::following(),
        };
        document.fetch();
        document
    }

    fn is_file(&self) -> bool {
        matches!(self.target.object, ObjectRef::File(..))
    }

    fn fetch(&mut self) {
        let (connections, Target { site, object }, reveal) =
            (self.handles.runner.connections.clone(), self.target.clone(), self.revealed);
        self.scroll = Scroll::from_the_top(LineBuffer::default());
        let as_written = self.as_written;
        self.task = Some(Task::start(&self.handles.redraw, async move {
            match &object {
                ObjectRef::Job(job) if as_written => connections.specification(&site, job, reveal).await,
                ObjectRef::File(allocation, path) => connections.file(&site, allocation, path, reveal).await,
                _ => connections.json(&site, &object, reveal).await,
            }
        }));
    }
}

impl Screen for Document {
    fn refresh(&mut self, _view: &View) {
        let Some(outcome) = self.task.as_mut().and_then(Task::take) else { return };
        let buffer = outcome.unwrap_or_else(|failure| {
            let mut buffer = LineBuffer::default();
            buffer.remark(&Label::default(), &format!("not read: {failure}"));
            buffer
        });
        (self.task, self.scroll) = (None, Scroll::from_the_top(buffer));
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, _view: &View) {
        let state = match () {
            () if self.task.is_some() => "reading… ",
            () if self.revealed => "SECRETS SHOWN ",
            () => "",
        };
        let body = section(frame, area, &self.title, Tone::Accent, format!("{state}{}", self.scroll.note()).trim_end());
        self.scroll.draw(frame, body);
    }

    fn name(&self) -> String {
        if self.is_file() {
            "file"
        } else if self.as_written {
            "specification"
        } else {
            "json"
        }
        .into()
    }

    fn commands(&self) -> &'static [Command] {
        &[Command::Reveal, Command::Search, Command::NextMatch, Command::Wrap, Command::Save, Command::Help]
    }

    fn perform(&mut self, command: Command) -> Option<Effect> {
        if command == Command::Reveal {
            self.revealed = !self.revealed;
            self.fetch();
        }
        self.scroll.perform(command);
        None
    }

    fn filter(&mut self, words: &str) -> bool {
        self.scroll.search(words)
    }

    fn reads_the_cluster(&self) -> bool {
        true
    }
    fn subject(&self) -> Option<Target> {
        Some(self.target.clone())
    }

    fn text(&self, _view: &View) -> Vec<String> {
        self.scroll.text()
    }
}
