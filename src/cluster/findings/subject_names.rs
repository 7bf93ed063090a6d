//! The flat names of a finding's subject, from which its id is made.

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::cluster::{Allocation, Key, ObjectRef, RuleId, SiteId, Text};

/// The `subject` of the JSON output, which the config file's exclusions match too. Code that asks what a finding is
/// about uses its `ObjectRef`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct SubjectNames {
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<Text>,
}

impl SubjectNames {
    pub fn of_job(job: &Key) -> Self {
        Self::default().with_job(job)
    }

    pub fn of_allocation(allocation: &Allocation) -> Self {
        Self {
            allocation: Some(allocation.id.clone()),
            node: Some(allocation.node.clone()),
            node_name: Some(allocation.node_name.clone()),
            ..Self::of_job(&allocation.job)
        }
    }

    pub fn with_job(self, job: &Key) -> Self {
        Self { namespace: Some(job.namespace.clone()), job: Some(job.name.clone()), ..self }
    }

    pub fn job_key(&self) -> Option<Key> {
        Some(Key::new(self.namespace.as_ref()?, self.job.as_ref()?))
    }

    /// Whether `id` is the subject's allocation, node, registration or group.
    pub fn involves(&self, id: &Text) -> bool {
        // A Consul node has only a name.
        let node = self.node.as_ref().or(self.node_name.as_ref());
        [self.allocation.as_ref(), node, self.service_id.as_ref(), self.group.as_ref()].contains(&Some(id))
    }
}

/// For an incident or a mute. Like a finding's id, it is the same in every process.
pub fn id_of(kind: &'static str, site: &SiteId, names: &SubjectNames) -> Text {
    finding_id(RuleId::new(kind), site, names)
}

/// What a mute of a job or a node is stored under. `None` for any other object.
pub fn mute_id(site: &SiteId, object: &ObjectRef) -> Option<Text> {
    let names = match object {
        ObjectRef::Job(job) => SubjectNames::of_job(job),
        ObjectRef::Node(node) | ObjectRef::ConsulNode(node) => {
            SubjectNames { node: Some(node.clone()), ..SubjectNames::default() }
        }
        _ => return None,
    };
    Some(id_of("mute", site, &names))
}

/// The same in every process, since it depends only on what the finding is about.
pub fn finding_id(rule: RuleId, site: &SiteId, names: &SubjectNames) -> Text {
    let SubjectNames { namespace, job, group, allocation, node, node_name, server, service, service_id, file } = names;
    let mut hash = Sha256::new();
    let optional = [namespace, job, allocation, node, node_name, server, service, service_id];
    let optional = optional.map(|part| part.as_deref().unwrap_or_default());
    // The last parts count only where they are set, which keeps the ids that stored mutes hold.
    let rest = file.as_deref().into_iter().chain(group.as_deref());
    for part in [&*rule, &site.cluster, site.provider.program(), &site.name].into_iter().chain(optional).chain(rest) {
        hash.update(part);
        hash.update([0]);
    }
    hex::encode(&hash.finalize()[..4]).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;

    /// Scripts keep ids, so the way they are made is a promise.
    #[test]
    fn ids_never_change() {
        let site = SiteId { cluster: "prod".into(), provider: Provider::Nomad, name: "east".into() };
        let subject = SubjectNames { job: Some("redis".into()), ..SubjectNames::default() };
        assert_eq!(finding_id("service-missing".into(), &site, &subject), "cf4e390f");
        let datacenter = SiteId { provider: Provider::Consul, ..site.clone() };
        assert_ne!(
            finding_id("no-leader".into(), &site, &subject),
            finding_id("no-leader".into(), &datacenter, &subject)
        );
    }
}
