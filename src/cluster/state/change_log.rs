//! What people and programs have changed in a site. The ranking of causes, the timeline and `changes` all read it.

use std::time::Duration;

use crate::cluster::{Changes, JobVersion, Key, Node, ObjectRef, Text, Time, seconds};

const CAPACITY: usize = 2000;
/// Scaling makes an event and a job version, a moment apart.
const ONE_WRITE: Duration = seconds(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ChangeKind {
    Version,
    Stop,
    Scale,
    Variable,
    Key,
    Intention,
    Policy,
    Token,
    Node,
    #[strum(serialize = "node")]
    Drain,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ChangeRecord {
    pub at: Time,
    pub kind: ChangeKind,
    /// The job, the variable's path, the key, the intention's destination, or the name of the policy, token or node.
    pub subject: Key,
    pub object: Option<ObjectRef>,
    pub version: Option<u64>,
    /// What was done to it. Of a job version, the fields that changed, if those are known.
    pub detail: Text,
    pub by: Option<Text>,
}

impl ChangeRecord {
    pub fn new(at: Time, kind: ChangeKind, subject: Key, detail: impl Into<Text>) -> Self {
        Self { at, kind, subject, object: None, version: None, detail: detail.into(), by: None }
    }

    pub fn of_version(job: &Key, version: &JobVersion) -> Self {
        let kind = if version.stopped { ChangeKind::Stop } else { ChangeKind::Version };
        let fields = version.changes.as_ref().map(Changes::to_string).unwrap_or_default();
        Self {
            object: Some(ObjectRef::job(job)),
            version: Some(version.number),
            ..Self::new(version.submitted, kind, job.clone(), fields)
        }
    }

    pub fn of_node(at: Time, kind: ChangeKind, node: &Node, detail: impl Into<Text>) -> Self {
        Self { object: Some(ObjectRef::node(node)), ..Self::new(at, kind, Key::new("", &node.name), detail) }
    }

    pub fn summary(&self) -> String {
        let Self { subject, detail, .. } = self;
        let version = self.version.map(|number| format!("version {number}")).unwrap_or_default();
        match self.kind {
            ChangeKind::Version if detail.is_empty() => format!("{subject} {version} submitted"),
            ChangeKind::Version => format!("{subject} {version} changed {detail}"),
            ChangeKind::Stop => format!("{subject} {version} stopped it"),
            ChangeKind::Scale if self.version.is_some() => format!("{subject} {version} {detail}"),
            ChangeKind::Scale => format!("{subject} {detail}"),
            ChangeKind::Variable => format!("the variable {subject} was {detail}"),
            ChangeKind::Key => format!("the Consul key {} was {detail}", subject.name),
            ChangeKind::Policy | ChangeKind::Token => format!("the ACL {} {} was {detail}", self.kind, subject.name),
            ChangeKind::Intention => format!("an intention {detail}"),
            ChangeKind::Node | ChangeKind::Drain => format!("{}: {detail}", subject.name),
        }
    }
}

/// The newest ones. Those that are recorded twice, as a job version is before and after its history is read, count once.
#[derive(Clone, Default)]
pub struct ChangeLog(imbl::OrdMap<(Time, Key, ChangeKind, Option<u64>), ChangeRecord>);

impl ChangeLog {
    pub(super) fn add(&mut self, record: ChangeRecord) {
        let key = (record.at, record.subject.clone(), record.kind, record.version);
        if !record.detail.is_empty() || !self.0.contains_key(&key) {
            self.0.insert(key, record);
        }
        if let Some((oldest, _)) = self.0.get_min().filter(|_| self.0.len() > CAPACITY).cloned() {
            self.0.remove(&oldest);
        }
    }

    /// The time of the oldest one, if older ones have given way.
    pub fn cut_at(&self) -> Option<Time> {
        self.0.get_min().filter(|_| self.0.len() >= CAPACITY).map(|(_, oldest)| oldest.at)
    }

    /// Oldest first.
    pub fn since(&self, since: Time) -> impl DoubleEndedIterator<Item = &ChangeRecord> + Clone {
        let recent: Vec<_> = self.0.values().rev().take_while(|record| record.at >= since).collect();
        recent.into_iter().rev()
    }

    pub fn latest(&self, kind: ChangeKind, subject: &Key) -> Option<&ChangeRecord> {
        self.0.values().rfind(|record| record.kind == kind && record.subject == *subject)
    }

    /// The event that made the job version which was submitted then, if scaling did.
    pub fn scaling_at(&self, job: &Key, submitted: Time) -> Option<&ChangeRecord> {
        let mut near = self.since(submitted - ONE_WRITE).take_while(|record| record.at <= submitted + ONE_WRITE);
        near.find(|record| record.kind == ChangeKind::Scale && record.subject == *job)
    }
}
