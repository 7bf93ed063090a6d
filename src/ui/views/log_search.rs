//! The lines that match in every log file that the clients still hold, and what could not be searched.

use crate::client::lookup::search::{self, DEFAULT_LIMIT, Found, Search, Searched};
use crate::diagnosis::jobs::allocations::newest_allocations;
use crate::ui::prelude::*;
use crate::ui::widgets::scroll::Scroll;
use crate::ui::widgets::split_top;

pub struct LogSearch {
    targets: Vec<Target>,
    words: String,
    log_title: String,
    limit: usize,
    handles: Handles,
    running: Option<(Task<()>, watch::Receiver<Found>)>,
    found: Found,
    scroll: Scroll,
}

impl LogSearch {
    pub fn new(targets: Vec<Target>, words: &str, log_title: &str, handles: &Handles) -> Self {
        Self {
            targets,
            words: words.into(),
            log_title: log_title.into(),
            limit: DEFAULT_LIMIT,
            handles: handles.clone(),
            running: None,
            found: Found::default(),
            scroll: Scroll::of_log(),
        }
    }

    fn start(&mut self, observation: &Observation) {
        let targets: Vec<_> = self.targets.iter().map(|own| (own.site.clone(), own.object.clone())).collect();
        let allocations = newest_allocations(observation, &targets).into_iter();
        let search = Search {
            allocations: allocations.map(|(region, each)| Searched::new(region, each)).collect(),
            // As in the log itself: plain words, in any case.
            pattern: search::pattern(&regex::escape(&self.words.to_lowercase())).ok(),
            since: None,
            limit: self.limit,
        };
        let (connections, (progress, shown)) =
            (self.handles.runner.connections.clone(), watch::channel(Found::default()));
        let task = Task::start(&self.handles.redraw, async move { search.run(&connections, &progress).await });
        (self.running, self.scroll) = (Some((task, shown)), Scroll::of_log());
        self.scroll.highlight_only(&self.words);
    }
}

impl Screen for LogSearch {
    fn refresh(&mut self, view: &View) {
        if self.running.is_none() {
            self.start(&view.observation);
        }
        self.found = self.running.as_ref().map(|(_, shown)| shown.borrow().clone()).unwrap_or_default();
        self.scroll.offer(self.found.lines.clone());
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, _view: &View) {
        let title = format!("SEARCH for {} in the {}", Text::new(&self.words), self.log_title);
        let body = section(frame, area, &title, Tone::Accent, "");
        let left_out = self.found.left_out().into_iter().map(|sentence| (sentence, Tone::Caution));
        let remarks = std::iter::once((self.found.summary(), Tone::Faint)).chain(left_out);
        let remarks: Vec<_> = remarks.flat_map(|(text, tone)| labelled("", 0, &text, tone, body.width)).collect();
        let (upper, lower) = split_top(body, remarks.len().min(usize::from(body.height) / 2));
        lines(frame, upper, remarks);
        self.scroll.draw(frame, lower);
    }

    fn name(&self) -> String {
        "search".into()
    }

    fn commands(&self) -> &'static [Command] {
        let all =
            &[Command::SearchMore, Command::Search, Command::Wrap, Command::RawJson, Command::Save, Command::Help];
        &all[usize::from(!self.found.is_cut_by_the_limit())..]
    }

    fn perform(&mut self, command: Command) -> Option<Effect> {
        if command == Command::SearchMore && self.found.is_cut_by_the_limit() {
            (self.limit, self.running) = (self.limit.saturating_mul(4), None);
        }
        self.scroll.perform(command);
        None
    }

    fn filter_entered(&mut self, words: &str) -> Option<Effect> {
        if !words.is_empty() {
            (self.words, self.running) = (words.into(), None);
        }
        None
    }

    fn reads_the_cluster(&self) -> bool {
        true
    }

    fn subject(&self) -> Option<Target> {
        self.targets.first().cloned()
    }

    fn text(&self, _view: &View) -> Vec<String> {
        [vec![self.found.summary()], self.found.left_out(), self.scroll.text()].concat()
    }
}
