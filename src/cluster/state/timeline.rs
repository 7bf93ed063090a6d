//! What happened when, by the cluster's own timestamps where it has them.

use crate::cluster::{
    Allocation, ChangeKind, ChangeRecord, ClientStatus, Deployment, DeploymentStatus, Key, Node, ObjectRef, Severity,
    SiteId, TaskEvent, TaskEventType, Text, Time, seconds,
};

/// Entries kept of each of the two rings.
const CAPACITY: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Topic {
    Raft,
    Node,
    Job,
    Task,
    Finding,
    Action,
    Connection,
    Change,
}

impl Topic {
    pub fn label(self) -> &'static str {
        self.into()
    }
}

/// Whom an entry is about, and what happened. Entries in which the same happened are folded.
#[derive(Clone, Debug, Default)]
pub struct Burst(pub Option<(Text, Text)>);

/// Older recordings hold entries without it, and those are the same entries.
impl Ord for Burst {
    fn cmp(&self, _: &Self) -> std::cmp::Ordering {
        std::cmp::Ordering::Equal
    }
}

impl PartialOrd for Burst {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Burst {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Burst {}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimelineEntry {
    pub at: Time,
    pub topic: Topic,
    pub text: Text,
    pub severity: Severity,
    pub object: Option<ObjectRef>,
    pub burst: Burst,
}

impl TimelineEntry {
    pub fn new(at: Time, topic: Topic, severity: Severity, text: impl Into<Text>, object: Option<ObjectRef>) -> Self {
        Self { at, topic, text: text.into(), severity, object, burst: Burst::default() }
    }

    pub fn in_burst(self, subject: &str, what: &str) -> Self {
        Self {
            burst: Burst(Some((subject.into(), what.replace(|sign: char| sign.is_ascii_digit(), "").into()))),
            ..self
        }
    }

    pub(super) fn of_node(node: &Node) -> impl Iterator<Item = Self> {
        node.events().iter().map(|event| {
            let severity = if event.is_missed_heartbeat() { Severity::Warning } else { Severity::Info };
            let text = format!("{}: {}", node.name, event.message);
            Self::new(event.at, Topic::Node, severity, text, Some(ObjectRef::Node(node.id.clone())))
                .in_burst(&node.name, &event.message)
        })
    }

    pub fn of_job_version(job: &Key, version: u64, submitted: Time) -> Self {
        let text = format!("{job} version {version} submitted");
        Self::new(submitted, Topic::Job, Severity::Info, text, Some(ObjectRef::Job(job.clone())))
            .in_burst(&job.name, "submitted")
    }

    /// A first read brings every variable's last write, of which only the recent ones belong on a timeline.
    pub(super) fn of_change(record: &ChangeRecord, now: Time) -> Vec<Self> {
        let ChangeRecord { at, subject, detail, .. } = record;
        let entry = |topic, what: &str| {
            Self::new(*at, topic, Severity::Info, record.summary(), record.object.clone()).in_burst(&subject.name, what)
        };
        match (record.kind, record.version) {
            (_, Some(version)) => {
                let changed = (!detail.is_empty()).then(|| entry(Topic::Job, "changed"));
                std::iter::once(Self::of_job_version(subject, version, *at)).chain(changed).collect()
            }
            (ChangeKind::Scale, _) => vec![entry(Topic::Job, "scaled")],
            (ChangeKind::Node | ChangeKind::Drain, _) => vec![entry(Topic::Node, detail)],
            (kind, _) if now.since(*at) < seconds(24 * 3600) => vec![entry(Topic::Change, &kind.to_string())],
            _ => Vec::new(),
        }
    }

    pub(super) fn of_deployment(deployment: &Deployment, at: Time) -> Self {
        let severity = if deployment.status == DeploymentStatus::Failed { Severity::Warning } else { Severity::Info };
        let text = format!("{} version {}: {}", deployment.job, deployment.job_version, deployment.description);
        Self::new(at, Topic::Job, severity, text, Some(ObjectRef::Job(deployment.job.clone())))
            .in_burst(&deployment.job.name, &deployment.description)
    }

    /// What is new in each allocation, which comes before and after its change. A first read brings far more than a
    /// timeline keeps, so only the newest are put into words.
    pub(super) fn of_allocations<'a>(
        changed: impl Iterator<Item = (Option<&'a Allocation>, &'a Allocation)>,
    ) -> Vec<Self> {
        let keep_newest = |news: &mut Vec<(Time, _, _, _)>, once_past: usize| {
            if news.len() > once_past {
                news.select_nth_unstable_by_key(CAPACITY, |(at, ..)| std::cmp::Reverse(*at));
                news.truncate(CAPACITY);
            }
        };
        let mut news = Vec::new();
        for (before, after) in changed {
            keep_newest(&mut news, 4 * CAPACITY);
            if after.status == ClientStatus::Lost && before.is_none_or(|old| old.status != ClientStatus::Lost) {
                news.push((after.modified, Severity::Warning, after, None));
            }
            for task in after.tasks() {
                let known = before.and_then(|old| old.task(&task.name)?.events.last()).map(|event| event.at);
                let events = task.events.iter().filter(|event| Some(event.at) > known);
                news.extend(events.filter_map(|event| Some((event.at, weight(event)?, after, Some((task, event))))));
            }
        }
        keep_newest(&mut news, CAPACITY);
        let entries = news.into_iter().map(|(at, severity, allocation, event)| {
            let Allocation { id, name, node_name, .. } = allocation;
            let (text, what) = match event {
                Some((task, event)) => {
                    (format!("{name} {} {}: {}", id.short(), task.name, event.message), &*event.message)
                }
                None => (format!("{name} {} lost with {node_name}", id.short()), "lost"),
            };
            Self::new(at, Topic::Task, severity, text, Some(ObjectRef::Allocation(id.clone()))).in_burst(name, what)
        });
        entries.collect()
    }
}

/// `None` for the routine steps of starting and stopping.
fn weight(event: &TaskEvent) -> Option<Severity> {
    match &event.kind {
        TaskEventType::Received
        | TaskEventType::TaskSetup
        | TaskEventType::Driver
        | TaskEventType::DownloadingArtifacts
        | TaskEventType::Killing
        | TaskEventType::Restarting
        | TaskEventType::Signaling => None,
        TaskEventType::Terminated if !event.message.starts_with("Exit Code: 0") => Some(Severity::Warning),
        TaskEventType::RestartSignaled | TaskEventType::NotRestarting | TaskEventType::AllocUnhealthy => {
            Some(Severity::Warning)
        }
        kind if kind.as_ref().contains("Fail") => Some(Severity::Warning),
        _ => Some(Severity::Info),
    }
}

/// Tasks and batch runs have a ring of their own, so that a storm of them cannot push out the election that began it.
#[derive(Clone, Default)]
pub struct Timeline {
    tasks: imbl::OrdSet<(TimelineEntry, SiteId)>,
    others: imbl::OrdSet<(TimelineEntry, SiteId)>,
}

impl Timeline {
    /// Whether the entry is new, and recent enough to keep.
    pub fn add(&mut self, site: &SiteId, entry: &TimelineEntry) -> bool {
        let is_of_a_run = matches!(&entry.object, Some(ObjectRef::Job(job)) if job.name.contains("/dispatch-") || job.name.contains("/periodic-"));
        let ring = if entry.topic == Topic::Task || is_of_a_run { &mut self.tasks } else { &mut self.others };
        if ring.len() >= CAPACITY && ring.get_min().is_some_and(|(oldest, _)| entry <= oldest) {
            return false;
        }
        let added = ring.insert((entry.clone(), site.clone())).is_none();
        if ring.len() > CAPACITY {
            ring.remove_min();
        }
        added
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &(TimelineEntry, SiteId)> {
        let (mut tasks, mut others) = (self.tasks.iter().rev().peekable(), self.others.iter().rev().peekable());
        std::iter::from_fn(move || if tasks.peek() > others.peek() { tasks.next() } else { others.next() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::east;

    #[test]
    fn a_task_storm_keeps_the_election() {
        let at = |millis, topic| TimelineEntry::new(Time::from_millis(millis), topic, Severity::Info, "", None);
        let mut timeline = Timeline::default();
        assert!(timeline.add(&east(), &at(1, Topic::Raft)));
        assert!(!timeline.add(&east(), &at(1, Topic::Raft)));
        for millis in 2..5000 {
            timeline.add(&east(), &at(millis, Topic::Task));
        }
        let kept: Vec<_> = timeline.newest_first().map(|(entry, _)| entry.clone()).collect();
        assert_eq!(kept.len(), CAPACITY + 1);
        assert_eq!((&kept[0], &kept[CAPACITY]), (&at(4999, Topic::Task), &at(1, Topic::Raft)));
    }
}
