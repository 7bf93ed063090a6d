//! The stored form of what a finding says.

use serde::{Deserialize, Serialize};

use super::convert::{Stores, stored_enum, stored_struct};
use super::objects::Key;
use crate::cluster::{self, ObjectRef, Text};

stored_enum! {
    #[derive(Default)]
    #[serde(rename_all = "lowercase")]
    Severity for cluster::Severity { #[default] Info, Warning, Critical }
}

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    Subject for cluster::SubjectNames {
        namespace: Option<Text>, job: Option<Text>, group: Option<Text>, allocation: Option<Text>, node: Option<Text>,
        node_name: Option<Text>, server: Option<Text>, service: Option<Text>, service_id: Option<Text>,
        file: Option<Text>,
    }
}

/// Without the related objects, which the rule names again while the finding holds.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Diagnosis {
    subject: Subject,
    owner: Option<Key>,
    severity: Severity,
    summary: Text,
    problem: Text,
    evidence: Vec<Text>,
    impact: Text,
    next: Text,
    command: Text,
}

impl Stores<cluster::Signal> for Diagnosis {
    fn store(diagnosis: cluster::Signal) -> Self {
        let cluster::Signal { names, owner, severity, summary, problem, evidence, impact, next, command, .. } =
            diagnosis;
        let (subject, owner, severity) = Stores::store((names, owner, severity));
        let [summary, problem, impact, next, command] = [summary, problem, impact, next, command].map(Text::from);
        Self {
            subject,
            owner,
            severity,
            summary,
            problem,
            evidence: evidence.into_iter().map(Text::from).collect(),
            impact,
            next,
            command,
        }
    }

    fn load(self) -> cluster::Signal {
        let Self { subject, owner, severity, summary, problem, evidence, impact, next, command } = self;
        let [summary, problem, impact, next, command] =
            [summary, problem, impact, next, command].map(|text| text.to_string());
        let evidence = evidence.iter().map(Text::to_string).collect();
        // Findings that stay until they are acknowledged are about a server or a site. Others are stored with their subject.
        let object = subject.server.clone().map_or(cluster::ObjectRef::Site, cluster::ObjectRef::Server);
        let (names, owner, severity) = (subject, owner, severity).load();
        cluster::Signal {
            subject: object,
            names,
            owner,
            severity,
            summary,
            problem,
            evidence,
            impact,
            next,
            command,
            ..cluster::Signal::default()
        }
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
            ObjectRef::Site
            | ObjectRef::Evaluation(_)
            | ObjectRef::Deployment(_)
            | ObjectRef::Variable(_)
            | ObjectRef::ConsulKey(_) => Self::Site,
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
