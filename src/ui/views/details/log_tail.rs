//! For a preview: the last lines that one of a job's tasks has written, or the warnings of a server.

use tokio::time::{Instant, sleep, sleep_until};

use crate::client::lookup::Connections;
use crate::ui::prelude::*;

const EVERY: Duration = seconds(10);
const SAMPLE: Duration = seconds(5);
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
            let (mut warnings, title) = (Vec::new(), "Its warnings since you selected it");
            sender
                .send_replace(Some(Lines { title: title.into(), quotes: Ok(Vec::new()), when_empty: "Listening…" }));
            loop {
                let started = Instant::now();
                let sample = connections.warnings(&site, &agent, SAMPLE).await;
                let pause = if sample.is_ok() { SAMPLE } else { EVERY * 3 };
                let quotes = sample.map(|sample| add_warnings(&mut warnings, sample));
                sender.send_replace(Some(Lines {
                    title: title.into(),
                    quotes,
                    when_empty: "None. l follows its whole log.",
                }));
                // A flood ends a sample early.
                sleep_until(started + pause).await;
            }
        }
    }
}

/// Returns the lines to show, the newest last.
fn add_warnings(known: &mut Vec<LogPattern>, sample: Vec<LogPattern>) -> Vec<Text> {
    for mut pattern in sample {
        pattern.count +=
            known.extract_if(.., |each| each.example == pattern.example).map(|each| each.count).sum::<usize>();
        known.push(pattern);
    }
    known.sort_by_key(|pattern| pattern.last);
    known.drain(..known.len().saturating_sub(WARNINGS_SHOWN));
    known.iter().map(|LogPattern { count, example, .. }| format!("{count}x {example}").into()).collect()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::START;

    #[test]
    fn a_warning_that_repeats_is_counted_and_the_oldest_give_way() {
        let warning = |text: &str, second| {
            let at = START + seconds(second);
            LogPattern { example: text.into(), count: 2, is_error: false, first: at, last: at }
        };
        let mut known = Vec::new();
        add_warnings(
            &mut known,
            (0..).zip(["a", "b", "c", "d", "e", "f"]).map(|(at, text)| warning(text, at)).collect(),
        );
        let shown = add_warnings(&mut known, vec![warning("g", 8), warning("a", 7)]);
        assert_eq!(
            shown.iter().map(|line| &**line).collect::<Vec<_>>(),
            ["2x c", "2x d", "2x e", "2x f", "4x a", "2x g"]
        );
    }
}
