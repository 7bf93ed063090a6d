//! `l`: the logs of a workload's tasks, merged and labelled, or those of an agent.

use super::details::name_of;
use super::log_search::LogSearch;
use crate::client::lookup::line_buffer::Label;
use crate::client::lookup::{Follower, LogFeed, LogSource, MOST_STREAMS, search};
use crate::ui::prelude::*;
use crate::ui::views::patterns::Patterns;
use crate::ui::widgets::scroll::Scroll;

/// Of a job that has nothing running.
const ENDED_SHOWN: usize = 3;
const STREAMS: [&[&str]; 3] = [&["stdout", "stderr"], &["stdout"], &["stderr"]];
const LEVELS: [&str; 5] = ["info", "debug", "trace", "error", "warn"];

pub struct Logs {
    /// The selection, or the marked rows.
    targets: Vec<Target>,
    title: String,
    /// How often `t` was pressed.
    switched: usize,
    follower: Follower,
    handles: Handles,
    scroll: Scroll,
    choosing: Derived<Vec<Target>, Vec<LogFeed>>,
    left_out: usize,
    /// What is searched for, as it was typed.
    words: String,
}

impl Logs {
    /// `None` if the target has no logs.
    pub fn of(targets: Vec<Target>, handles: &Handles, observation: &Observation) -> Option<Self> {
        all_feeds(&targets, observation, 0).first()?;
        Some(Self {
            title: format!("LOGS of {}", listed(targets.iter().map(|target| name_of(target, observation)), 2)),
            targets,
            switched: 0,
            follower: Follower::new(handles.runner.connections.clone(), Arc::clone(&handles.redraw)),
            handles: handles.clone(),
            scroll: Scroll::of_log(),
            choosing: Derived::default(),
            left_out: 0,
            words: String::new(),
        })
    }

    fn is_agent(&self) -> bool {
        let is_agent =
            |own: &Target| matches!(own.object, ObjectRef::Node(_) | ObjectRef::Server(_) | ObjectRef::ConsulNode(_));
        self.targets.iter().all(is_agent)
    }
}

fn all_feeds(targets: &[Target], observation: &Observation, switched: usize) -> Vec<LogFeed> {
    targets.iter().flat_map(|target| feeds(target, observation, switched, targets.len() > 1)).collect()
}

fn feeds(target: &Target, observation: &Observation, switched: usize, is_one_of_several: bool) -> Vec<LogFeed> {
    let Some((cluster, site)) = observation.site(&target.site) else { return Vec::new() };
    let level = LEVELS[switched % LEVELS.len()];
    let agents = cluster.agents_of(site, &target.object);
    if !agents.is_empty() {
        let is_merged = agents.len() > 1;
        let feed = |(site, agent): (&Site, _)| {
            let program = if is_merged { site.id.provider.program() } else { "" };
            let name = if is_one_of_several { targets::identifier(target).short() } else { "" };
            let label = Label { text: format!("{name} {program}").trim().into(), ..Label::default() };
            LogFeed { site: site.id.clone(), source: LogSource::Agent { agent, level }, label }
        };
        return agents.into_iter().map(feed).collect();
    }
    let mut allocations = targets::allocations(target, observation);
    // One that has failed and waits for its replacement is the one that the user has come for.
    let is_current = |each: &Allocation| !each.is_terminal() || each.awaits_replacement();
    if allocations.iter().any(|(_, each)| is_current(each)) {
        allocations.retain(|(_, each)| is_current(each));
        allocations.sort_by_key(|(_, each)| each.is_serving());
    } else {
        allocations.truncate(ENDED_SHOWN);
    }
    let (streams, mut feeds) = (STREAMS[switched % STREAMS.len()], Vec::new());
    for (region, allocation) in allocations {
        let is_merged = is_one_of_several || !matches!(target.object, ObjectRef::Allocation(_));
        for (task, stream) in
            allocation.tasks().iter().flat_map(|task| streams.iter().map(move |stream| (&task.name, *stream)))
        {
            let label = search::label(
                is_merged.then_some(allocation.id.short()),
                allocation,
                task,
                streams.len() > 1 && stream == "stderr",
            );
            let source = LogSource::Task { allocation: allocation.id.clone(), task: task.clone(), stream };
            feeds.push(LogFeed { site: region.clone(), source, label });
        }
    }
    feeds
}

impl Screen for Logs {
    fn refresh(&mut self, view: &View) {
        let switched = self.switched;
        let choose = move |view: &View, targets: &Vec<Target>| all_feeds(targets, &view.observation, switched);
        if let Some(mut feeds) = self.choosing.update(view, self.targets.clone(), choose) {
            self.left_out = feeds.drain(MOST_STREAMS.min(feeds.len())..).len();
            self.follower.follow(&feeds);
        }
        self.scroll.offer(self.follower.buffer());
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, _view: &View) {
        let notes = [
            if self.is_agent() {
                LEVELS[self.switched % LEVELS.len()].into()
            } else {
                STREAMS[self.switched % STREAMS.len()].join("+")
            },
            if self.scroll.is_following() {
                String::new()
            } else {
                format!("PAUSED, {} follows", Command::Move(Motion::Last).key())
            },
            if self.left_out == 0 { String::new() } else { format!("{} left out", counted(self.left_out, "stream")) },
            self.scroll.note(),
            if self.scroll.is_searching() && !self.is_agent() {
                "enter searches every file".into()
            } else {
                String::new()
            },
        ];
        let note = notes.into_iter().filter(|note| !note.is_empty()).collect::<Vec<_>>().join(", ");
        let body = section(frame, area, &self.title, Tone::Accent, &note);
        self.scroll.draw(frame, body);
        if self.scroll.is_empty() {
            let text = if self.is_agent() {
                format!(" Waiting for a new line. {} lowers the level.", Command::Switch.key())
            } else {
                " Nothing has been written yet.".into()
            };
            lines(frame, body, [Line::styled(text, Tone::Faint)]);
        }
    }

    fn hide(&mut self) {
        self.follower = Follower::new(self.handles.runner.connections.clone(), Arc::clone(&self.handles.redraw));
        self.choosing = Derived::default();
    }

    fn name(&self) -> String {
        "logs".into()
    }

    fn commands(&self) -> &'static [Command] {
        &[
            Command::Search,
            Command::NextMatch,
            Command::OnlyMatches,
            Command::Patterns,
            Command::Freeze,
            Command::Switch,
            Command::Wrap,
            Command::RawJson,
            Command::Save,
            Command::Help,
        ]
    }

    fn perform(&mut self, command: Command) -> Option<Effect> {
        match command {
            Command::Open => return self.filter_entered(&self.words.clone()),
            Command::Freeze => self.scroll.toggle_pause(),
            Command::Patterns => {
                return Some(Effect::Push(Box::new(Patterns::of(self.follower.buffer(), &self.title))));
            }
            Command::Switch => {
                self.hide();
                (self.switched, self.scroll) = (self.switched + 1, Scroll::of_log());
            }
            other => self.scroll.perform(other),
        }
        None
    }

    fn filter(&mut self, words: &str) -> bool {
        words.clone_into(&mut self.words);
        self.scroll.search(words)
    }

    fn filter_entered(&mut self, words: &str) -> Option<Effect> {
        let search = || Effect::Push(Box::new(LogSearch::new(self.targets.clone(), words, &self.title, &self.handles)));
        (!words.is_empty() && !self.is_agent()).then(search)
    }

    fn reads_the_cluster(&self) -> bool {
        true
    }
    fn subject(&self) -> Option<Target> {
        self.targets.first().cloned()
    }

    fn text(&self, _view: &View) -> Vec<String> {
        self.scroll.text()
    }
}
