//! What a rule found.

use std::fmt::Write;

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{Allocation, Key, Node, Object, RuleId, SiteId, Text, Time, listed};
use crate::model::Severity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FindingState {
    Suspected,
    Confirmed,
}

/// What a finding is about, by full ids and names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Subject {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocation: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_name: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_id: Option<Text>,
    /// Within the allocation's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<Text>,
}

impl Subject {
    pub fn node(node: &Node) -> Self {
        Self { node: Some(node.id.clone()), node_name: Some(node.name.clone()), ..Self::default() }
    }

    pub fn allocation(allocation: &Allocation) -> Self {
        Self {
            namespace: Some(allocation.job.namespace.clone()),
            job: Some(allocation.job.name.clone()),
            allocation: Some(allocation.id.clone()),
            node: Some(allocation.node.clone()),
            node_name: Some(allocation.node_name.clone()),
            ..Self::default()
        }
    }

    pub fn job_key(&self) -> Option<Key> {
        Some(Key::new(self.namespace.as_ref()?, self.job.as_ref()?))
    }

    pub fn service_key(&self) -> Option<Key> {
        Some(Key::new(self.namespace.clone().unwrap_or_default(), self.service.as_ref()?))
    }

    pub fn job(job: &Key) -> Self {
        Self { namespace: Some(job.namespace.clone()), job: Some(job.name.clone()), ..Self::default() }
    }
    /// Whether `id` is this subject's allocation, node, registration or group.
    pub fn involves(&self, id: &Text) -> bool {
        [&self.allocation, &self.node, &self.service_id, &self.group].into_iter().any(|own| own.as_ref() == Some(id))
    }
}

/// The same in every process, since it rests only on what the finding is about.
pub fn finding_id(rule: RuleId, site: &SiteId, subject: &Subject) -> Text {
    let Subject { namespace, job, group, allocation, node, node_name, server, service, service_id, file } = subject;
    let mut hash = Sha256::new();
    let optional = [namespace, job, allocation, node, node_name, server, service, service_id];
    let optional = optional.map(|part| part.as_deref().unwrap_or_default());
    // The last parts count only where they are set, which keeps the ids that stored mutes hold.
    let rest = file.as_deref().into_iter().chain(group.as_deref());
    for part in [&*rule, &site.cluster, site.provider.program(), &site.name].into_iter().chain(optional).chain(rest) {
        hash.update(part);
        hash.update([0]);
    }
    hex(&hash.finalize()[..4]).into()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

/// A rule's account of one thing that is wrong.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnosis {
    pub subject: Subject,
    /// The job behind a registration. It is not in `subject`, since the id must outlast the allocation.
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
    /// Objects to offer beside the subject's own.
    pub related: Vec<Object>,
}

impl Diagnosis {
    /// The subject, with the job and namespace of a registration's owner.
    pub fn full_subject(&self) -> Subject {
        let Some(job) = &self.owner else { return self.subject.clone() };
        Subject { namespace: Some(job.namespace.clone()), job: Some(job.name.clone()), ..self.subject.clone() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub id: Text,
    pub rule: RuleId,
    pub site: SiteId,
    pub standing: FindingState,
    pub since: Time,
    pub diagnosis: Diagnosis,
    /// The highest severity that it has had since it was confirmed.
    pub worst: Severity,
    pub cause: Option<Cause>,
    /// Set while the data behind it cannot be read: it is neither known to hold nor known to be over.
    pub unverified_since: Option<Time>,
    /// When its signal went away, for a finding that stays until it is acknowledged.
    pub faded_at: Option<Time>,
    pub acknowledged: bool,
    /// When it was repaired, if it has come back since.
    pub repaired_at: Option<Time>,
    pub mute: Option<super::Mute>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub finding: Text,
    /// The link rests on timing alone.
    pub likely: bool,
}

impl Finding {
    pub fn is_confirmed(&self) -> bool {
        self.standing == FindingState::Confirmed
    }
}

/// Rules that could not be judged somewhere, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotChecked {
    pub cluster: Text,
    /// `None` where not even the regions are known.
    pub site: Option<SiteId>,
    pub rules: Vec<RuleId>,
    pub reason: Text,
}

impl NotChecked {
    /// `node-down, node-flapping`
    pub fn rule_names(&self) -> String {
        listed(&self.rules, usize::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Provider;

    /// Scripts keep ids, so the way they are made is a promise.
    #[test]
    fn ids_never_change() {
        let site = SiteId { cluster: "prod".into(), provider: Provider::Nomad, name: "east".into() };
        let subject = Subject { job: Some("redis".into()), ..Subject::default() };
        assert_eq!(finding_id("service-missing".into(), &site, &subject), "cf4e390f");
        let datacenter = SiteId { provider: Provider::Consul, ..site.clone() };
        assert_ne!(
            finding_id("no-leader".into(), &site, &subject),
            finding_id("no-leader".into(), &datacenter, &subject)
        );
    }
}
