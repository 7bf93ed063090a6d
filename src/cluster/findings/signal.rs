//! What a rule says about one thing that is wrong.

use std::time::Duration;

use crate::cluster::{Key, Link, ObjectRef, Query, Repair, Severity, SiteId, SubjectNames, Text, Time};

#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Signal {
    pub subject: ObjectRef,
    /// Filled in from `subject`, unless the rule has set them.
    pub names: SubjectNames,
    /// The job behind a registration. It is not in `names`, since the id must outlast the allocation.
    pub owner: Option<Key>,
    pub severity: Severity,
    pub summary: String,
    /// For a job whose instances fail: how the first of them does, without the job's name.
    pub problem: String,
    /// What was seen, with the specifics.
    pub evidence: Vec<String>,
    /// Who is hurt.
    pub impact: String,
    /// What to do next, in words and as a command to paste.
    pub next: String,
    pub command: String,
    /// The action that `command` takes, or one that does the same.
    pub repair: Option<Repair>,
    /// Objects to offer beside the subject's own.
    pub related: Vec<ObjectRef>,
    /// The job is at fault, so none of the rule's repairs would help.
    pub needs_job_change: bool,
    /// The cluster's own time for the start, from which the grace then counts.
    pub since: Option<Time>,
    /// Added to the rule's grace.
    pub extra_grace: Duration,
    /// Reads that are repeated at the leader before the finding is confirmed, since the stream can lose events.
    pub second_reads: Vec<(SiteId, Query)>,
    /// The edges along which its cause may lie.
    pub links: Vec<Link>,
    /// It neither opens nor confirms a finding, but one that is open stays so.
    pub only_keeps_open: bool,
    /// It says itself what is wrong, and is no mere symptom. Most rules leave this to `Rule::sees_only_symptoms`.
    pub is_cause: bool,
    /// Every start looks like this for a moment, so until it is confirmed it makes nothing unhealthy.
    pub may_be_a_start: bool,
}

impl Signal {
    /// The subject's names, with the job and namespace of a registration's owner.
    pub fn full_names(&self) -> SubjectNames {
        self.owner.iter().fold(self.names.clone(), SubjectNames::with_job)
    }

    /// The job that the subject is, or that it belongs to.
    pub fn job(&self) -> Option<Key> {
        self.owner.clone().or_else(|| self.names.job_key())
    }

    /// The node that the subject is, or that it runs on.
    pub fn node(&self) -> Option<&Text> {
        self.names.node.as_ref()
    }

    /// Whether the subject is `object`, or a part of it.
    pub fn is_about(&self, object: &ObjectRef) -> bool {
        match object {
            ObjectRef::Site => true,
            ObjectRef::Node(id) => self.node() == Some(id),
            ObjectRef::Job(job) => self.names.job_key().as_ref() == Some(job),
            ObjectRef::Allocation(id) => self.subject.allocation_id() == Some(id),
            ObjectRef::Service(service) => self.subject.service_name() == Some(&service.name),
            other => self.subject == *other,
        }
    }
}
