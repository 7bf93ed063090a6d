//! The stored form of what a finding says.

use serde::{Deserialize, Serialize};

use super::convert::{Stores, stored_enum, stored_struct};
use super::objects::Key;
use crate::cluster::{self, ObjectRef, Text, Time};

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

    Mute for cluster::Mute { finding: Text, until: Time, reason: Text, by: Text }

    RegistrationRef for cluster::RegistrationRef { service: Key, id: Text, consul_node: Option<Text>, allocation: Option<Text> }
}

/// A signal's names and sentences.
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

/// Before format 3, anything finer than these first eight was stored as the allocation, the job or the service that it belongs to.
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
    Group(Key, Text),
    Evaluation(Text),
    Deployment(Text),
    Directory(Text, Text),
    File(Text, Text),
    Versions(Key, Option<(u64, u64)>),
    Variable(Key),
    ConsulKey(Text),
    Registration(Box<RegistrationRef>),
    MissingRegistration { allocation: Text, service: Text, id: Text },
}

impl Stores<ObjectRef> for Object {
    fn store(object: ObjectRef) -> Self {
        match object {
            ObjectRef::Site => Self::Site,
            ObjectRef::Server(address) => Self::Server(address),
            ObjectRef::Node(id) => Self::Node(id),
            ObjectRef::ConsulNode(name) => Self::ConsulNode(name),
            ObjectRef::Job(job) => Self::Job(Key::store(job)),
            ObjectRef::Allocation(id) => Self::Allocation(id),
            ObjectRef::Service(service) => Self::Service(Key::store(service)),
            ObjectRef::Finding(id) => Self::Finding(id),
            ObjectRef::Group(job, group) => Self::Group(Key::store(job), group),
            ObjectRef::Evaluation(id) => Self::Evaluation(id),
            ObjectRef::Deployment(id) => Self::Deployment(id),
            ObjectRef::Directory(id, path) => Self::Directory(id, path),
            ObjectRef::File(id, path) => Self::File(id, path),
            ObjectRef::Versions(job, versions) => Self::Versions(Key::store(job), versions),
            ObjectRef::Variable(variable) => Self::Variable(Key::store(variable)),
            ObjectRef::ConsulKey(key) => Self::ConsulKey(key),
            ObjectRef::Registration(entry) => Self::Registration(Stores::store(entry)),
            ObjectRef::MissingRegistration { allocation, service, id } => {
                Self::MissingRegistration { allocation, service, id }
            }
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
            Self::Group(job, group) => ObjectRef::Group(job.load(), group),
            Self::Evaluation(id) => ObjectRef::Evaluation(id),
            Self::Deployment(id) => ObjectRef::Deployment(id),
            Self::Directory(id, path) => ObjectRef::Directory(id, path),
            Self::File(id, path) => ObjectRef::File(id, path),
            Self::Versions(job, versions) => ObjectRef::Versions(job.load(), versions),
            Self::Variable(variable) => ObjectRef::Variable(variable.load()),
            Self::ConsulKey(key) => ObjectRef::ConsulKey(key),
            Self::Registration(entry) => ObjectRef::Registration(entry.load()),
            Self::MissingRegistration { allocation, service, id } => {
                ObjectRef::MissingRegistration { allocation, service, id }
            }
        }
    }
}
