//! For a preview: the last lines that one of a job's tasks has written, or the warnings of a server.

use tokio::time::sleep;

use crate::client::lookup::Connections;
use crate::ui::prelude::*;

const EVERY: Duration = seconds(10);
const WARNINGS_EVERY: Duration = seconds(2);
const WARNINGS_SHOWN: usize = 6;

#[derive(Clone, PartialEq)]
enum TaskLog {
    Task { allocation: Text, task: Text },
    Agent(AgentRef),
}

#[derive(Clone)]
pub struct Lines {
    title: String,
    /// Only their UUIDs are still to be masked.
    quotes: Result<Vec<Text>, Failure>,
    when_empty: &'static str,
}

/// Polls for as long as it is kept.
pub struct LogTail {
    handles: Handles,
    running: Option<Running>,
}

struct Running {
    source: (SiteId, TaskLog),
    latest: watch::Receiver<Option<Lines>>,
    _polls: Task<()>,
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
        let wanted = is_allowed.then(|| source(target, view)).flatten().map(|source| (target.site.clone(), source));
        if wanted.as_ref() != self.running.as_ref().map(|running| &running.source) {
            self.running = wanted.map(|source| {
                let (sender, latest) = watch::channel(None);
                let polls = poll(connections, source.clone(), sender);
                Running { source, latest, _polls: Task::start_after_rest(&self.handles.redraw, polls) }
            });
        }
        self.running.as_ref()?.latest.borrow().clone()
    }
}

/// Of a job, an allocation that is not healthy if it has one.
fn source(target: &Target, view: &View) -> Option<TaskLog> {
    let (cluster, site) = view.observation.site(&target.site)?;
    match target.object {
        ObjectRef::Server(_) => {
            cluster.agents_of(site, &target.object).into_iter().next().map(|(_, agent)| TaskLog::Agent(agent))
        }
        ObjectRef::Job(_) => {
            let all = targets::allocations(target, &view.observation).into_iter().map(|(_, each)| each);
            let chosen = all.min_by_key(|each| (each.is_terminal(), site.was_counted_healthy(each)))?;
            let is_main = |name| site.workload.group_of(chosen).is_none_or(|group| group.is_main_task(name));
            let task = chosen.tasks().iter().find(|task| is_main(&task.name))?;
            Some(TaskLog::Task { allocation: chosen.id.clone(), task: task.name.clone() })
        }
        _ => None,
    }
}

async fn poll(connections: Connections, (site, source): (SiteId, TaskLog), sender: watch::Sender<Option<Lines>>) {
    match source {
        TaskLog::Task { allocation, task } => loop {
            let quotes = connections.last_lines(&site, &allocation, &task).await;
            let title = format!("The log of {task} in {}", allocation.short());
            sender.send_replace(Some(Lines { title, quotes, when_empty: "Nothing has been written yet." }));
            sleep(EVERY).await;
        },
        TaskLog::Agent(agent) => {
            let lines = |quotes, when_empty| Some(Lines { title: "Its latest warnings".into(), quotes, when_empty });
            sender.send_replace(lines(Ok(Vec::new()), "Listening…"));
            loop {
                let quotes = connections.warnings(&site, &agent).await.map(latest_warnings);
                let pause = if quotes.is_ok() { WARNINGS_EVERY } else { EVERY * 3 };
                sender.send_replace(lines(quotes, "None."));
                sleep(pause).await;
            }
        }
    }
}

/// The newest last.
fn latest_warnings(mut patterns: Vec<LogPattern>) -> Vec<Text> {
    patterns.sort_by_key(|pattern| pattern.last);
    let latest = patterns.iter().skip(patterns.len().saturating_sub(WARNINGS_SHOWN));
    latest.map(|LogPattern { count, example, .. }| format!("{count}x {example}").into()).collect()
}

impl Lines {
    pub fn add_to(self, page: &mut Page, cluster: &Cluster) {
        page.blank();
        page.verbatim(self.title.into(), Tone::Strong);
        match self.quotes {
            Ok(lines) if lines.is_empty() => page.indented(0, self.when_empty, Tone::Faint),
            Ok(lines) => {
                for line in lines {
                    page.indented(0, &*cluster.mask_unknown_uuids(&line), Tone::Faint);
                }
            }
            Err(failure) => page.indented(0, format!("not read: {failure}"), Tone::Caution),
        }
    }
}
