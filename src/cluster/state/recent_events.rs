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

#[derive(Clone, Default)]
pub struct RecentEvents(imbl::Vector<StreamEvent>);

impl RecentEvents {
    pub fn newest_first(&self) -> impl Iterator<Item = &StreamEvent> {
        self.0.iter().rev()
    }

    pub(super) fn add(&mut self, index: u64, change: &Change, received: Time) {
        let event = |topic, object, job: Option<&Key>, name: &Text, state: &str, detail: Option<&Text>| StreamEvent {
            received,
            index,
            topic,
            object,
            job: job.cloned(),
            name: name.clone(),
            state: state.into(),
            detail: detail.cloned().unwrap_or_default(),
        };
        let of_job = |job: &Key, state| event("job", ObjectRef::Job(job.clone()), Some(job), &job.name, state, None);
        let of_entry = |entry: &Registration, state| {
            event(
                "service",
                ObjectRef::Service(entry.service.clone()),
                None,
                &entry.service.name,
                state,
                Some(&entry.id),
            )
        };
        self.0.push_back(match change {
            Change::Node(node) => {
                let latest = node.events().last().map(|event| &event.message);
                event("node", ObjectRef::Node(node.id.clone()), None, &node.name, node.status.as_ref(), latest)
            }
            Change::NodeRemoved(id) => event("node", ObjectRef::Node(id.clone()), None, id, "removed", None),
            Change::Job(spec) => of_job(&spec.job.key, spec.job.status.as_ref()),
            Change::JobDeregistered(job) => of_job(job, "deregistered"),
            Change::JobRemoved(job) => of_job(job, "removed"),
            Change::Allocation(each) => {
                let latest = each.latest_event();
                let object = ObjectRef::Allocation(each.id.clone());
                event(
                    "allocation",
                    object,
                    Some(&each.job),
                    &each.name,
                    each.status.as_ref(),
                    latest.map(|event| &event.message),
                )
            }
            Change::Evaluation(each) => {
                let object = ObjectRef::Evaluation(each.id.clone());
                event("evaluation", object, Some(&each.job), &each.job.name, each.status.as_ref(), Some(&each.trigger))
            }
            Change::Deployment(each) => {
                let object = ObjectRef::Deployment(each.id.clone());
                event(
                    "deployment",
                    object,
                    Some(&each.job),
                    &each.job.name,
                    each.status.as_ref(),
                    Some(&each.description),
                )
            }
            Change::Registered(entry) => of_entry(entry, "registered"),
            Change::Deregistered(entry) => of_entry(entry, "deregistered"),
        });
        if self.0.len() > KEPT {
            self.0.pop_front();
        }
    }
}
