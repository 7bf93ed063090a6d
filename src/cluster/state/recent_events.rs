//! The latest events of a region's stream, as one line each.

use crate::cluster::{Change, Key, ObjectRef, Registration, Text, Time};

const KEPT: usize = 2000;

#[derive(Clone, Debug, PartialEq)]
pub struct StreamEvent {
    /// When it reached us: events carry no time.
    pub received: Time,
    pub index: u64,
    pub topic: &'static str,
    pub object: ObjectRef,
    pub job: Option<Key>,
    pub name: Text,
    pub state: Text,
    pub detail: Text,
}

impl StreamEvent {
    pub(super) fn new(
        topic: &'static str,
        object: ObjectRef,
        job: Option<&Key>,
        name: &Text,
        state: impl Into<Text>,
        detail: Option<&Text>,
    ) -> Self {
        let (job, name, state, detail) =
            (job.cloned(), name.clone(), state.into(), detail.cloned().unwrap_or_default());
        Self { received: Time::default(), index: 0, topic, object, job, name, state, detail }
    }

    /// `None` for a row of a streamed kind, which describes itself.
    pub(super) fn of(change: &Change) -> Option<Self> {
        let of_job = |job: &Key, state: &str| Self::new("job", ObjectRef::job(job), Some(job), &job.name, state, None);
        let of_entry = |Registration { service, id, .. }: &Registration, state: &str| {
            Self::new("service", ObjectRef::Service(service.clone()), None, &service.name, state, Some(id))
        };
        Some(match change {
            Change::NodeRemoved(id) => Self::new("node", ObjectRef::Node(id.clone()), None, id, "removed", None),
            Change::Job(spec) => of_job(&spec.job.key, spec.job.status.as_ref()),
            Change::JobDeregistered(job) => of_job(job, "deregistered"),
            Change::JobRemoved(job) => of_job(job, "removed"),
            Change::Registered(entry) => of_entry(entry, "registered"),
            Change::Deregistered(entry) => of_entry(entry, "deregistered"),
            _ => return None,
        })
    }
}

#[derive(Clone, Default)]
pub struct RecentEvents(imbl::Vector<StreamEvent>);

impl RecentEvents {
    pub fn newest_first(&self) -> impl Iterator<Item = &StreamEvent> {
        self.0.iter().rev()
    }

    pub(super) fn add(&mut self, event: StreamEvent, index: u64, received: Time) {
        self.0.push_back(StreamEvent { received, index, ..event });
        if self.0.len() > KEPT {
            self.0.pop_front();
        }
    }
}
