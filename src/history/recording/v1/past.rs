//! The stored form of a session's timeline and of its findings that have ended.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::convert::{Stores, stored_enum, stored_struct};
use super::diagnosis::{Diagnosis, Severity};
use super::objects::{Key, SiteId};
use crate::cluster::{self, FindingState, ObjectRef, Text, Time};
use crate::diagnosis::rules;

stored_enum! {
    Topic for cluster::Topic { Raft, Node, Job, Task, Finding, Action, Connection }
}

stored_struct! {
    #[derive(Default)]
    Past for cluster::Past { timeline: Vec<(TimelineEntry, SiteId)>, ended: EndedFindings }

    TimelineEntry for cluster::TimelineEntry {
        at: Time, topic: Topic, text: Text, severity: Severity, object: Option<Object>,
    }
}

/// Anything finer is stored as the allocation, the job or the service that it belongs to.
#[derive(Serialize, Deserialize)]
pub enum Object {
    Site,
    Server(Text),
    Node(Text),
    ConsulNode(Text),
    Job(Key),
    Allocation(Text),
    Service(Key),
    Finding(Text),
}

impl Stores<ObjectRef> for Object {
    fn store(object: ObjectRef) -> Self {
        match object {
            ObjectRef::Site | ObjectRef::Evaluation(_) | ObjectRef::Deployment(_) => Self::Site,
            ObjectRef::Server(address) => Self::Server(address),
            ObjectRef::Node(id) => Self::Node(id),
            ObjectRef::ConsulNode(name) => Self::ConsulNode(name),
            ObjectRef::Job(job) | ObjectRef::Group(job, _) | ObjectRef::Versions(job, _) => Self::Job(Key::store(job)),
            ObjectRef::Allocation(id)
            | ObjectRef::Directory(id, _)
            | ObjectRef::File(id, _)
            | ObjectRef::MissingRegistration { allocation: id, .. } => Self::Allocation(id),
            ObjectRef::Service(service) => Self::Service(Key::store(service)),
            ObjectRef::Registration(entry) => Self::Service(Key::store(entry.service)),
            ObjectRef::Finding(id) => Self::Finding(id),
        }
    }

    fn load(self) -> ObjectRef {
        match self {
            Self::Site => ObjectRef::Site,
            Self::Server(address) => ObjectRef::Server(address),
            Self::Node(id) => ObjectRef::Node(id),
            Self::ConsulNode(name) => ObjectRef::ConsulNode(name),
            Self::Job(job) => ObjectRef::Job(job.load()),
            Self::Allocation(id) => ObjectRef::Allocation(id),
            Self::Service(service) => ObjectRef::Service(service.load()),
            Self::Finding(id) => ObjectRef::Finding(id),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct EndedFinding {
    id: Text,
    rule: Text,
    site: SiteId,
    since: Time,
    until: Time,
    worst: Severity,
    subject: Object,
    diagnosis: Diagnosis,
    /// The cause's id, and whether the link rests on timing alone.
    cause: Option<(Text, bool)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct EndedFindings(Vec<EndedFinding>);

impl Stores<Vec<(Time, Arc<cluster::Finding>)>> for EndedFindings {
    fn store(all: Vec<(Time, Arc<cluster::Finding>)>) -> Self {
        let store = |(until, finding): (Time, Arc<cluster::Finding>)| {
            let cluster::Finding { id, rule, site, since, signal: diagnosis, worst, cause, .. } =
                Arc::unwrap_or_clone(finding);
            let (subject, cause) =
                (Object::store(diagnosis.subject.clone()), cause.map(|own| (own.finding, own.likely)));
            let (site, worst, diagnosis) = Stores::store((site, worst, diagnosis));
            EndedFinding { id, rule: rule.into(), site, since, until, worst, subject, diagnosis, cause }
        };
        Self(all.into_iter().map(store).collect())
    }

    /// Leaves out those of a rule that only a later release knows.
    fn load(self) -> Vec<(Time, Arc<cluster::Finding>)> {
        let load = |EndedFinding { id, rule, site, since, until, worst, subject, diagnosis, cause }| {
            let finding = cluster::Finding {
                id,
                rule: rules::named(&rule)?.id,
                site: site.load(),
                standing: FindingState::Confirmed,
                since,
                signal: cluster::Signal { subject: subject.load(), ..diagnosis.load() },
                worst: worst.load(),
                cause: cause.map(|(finding, likely)| cluster::Cause { finding, likely }),
                investigation: None,
                unverified_since: None,
                faded_at: None,
                acknowledged: false,
                repaired_at: None,
                mute: None,
            };
            Some((until, Arc::new(finding)))
        };
        self.0.into_iter().filter_map(load).collect()
    }
}
