//! What a rule says about one thing that is wrong.

use std::time::Duration;

use crate::cluster::{Key, ObjectRef, Query, Repair, Severity, SiteId, SubjectNames, Text, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signal {
    pub subject: ObjectRef,
    /// Filled in from `subject`, unless the rule has set them.
    pub names: SubjectNames,
    /// The job behind a registration. It is not in `names`, since the id must outlast the allocation.
    pub owner: Option<Key>,
    pub severity: Severity,
    pub summary: String,
    /// What was seen, with the specifics.
    pub evidence: Vec<String>,
    /// Who is hurt.
    pub impact: String,
    /// What to do next, in words and as a command to paste.
    pub next: String,
    pub command: String,
    /// What `command` does, if that is one of the console's own actions.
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
    /// The first of these that is an open finding becomes its cause.
    pub causes: Vec<Cause>,
    /// It neither opens nor confirms a finding, but one that is open stays so.
    pub only_keeps_open: bool,
    /// It only restates its cause, so a mute of that covers it too, unless it is the more severe.
    pub is_muted_with_cause: bool,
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

#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub finding: Text,
    /// The link rests on timing alone.
    pub likely: bool,
}
