//! What a group needs in order to run, as far as its specification shows.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use crate::cluster::{ChangeKind, ChangeRecord, Key, ObjectRef, Provider, Text};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependency {
    /// From a template, a Connect upstream or a Consul DNS name, in the allocation's own region or datacenter.
    Service(Provider, Text),
    HostVolume(Text),
    CsiVolume(Text),
    Vault,
}

/// A file that a template renders from data that can change with no new version of the job.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigurationFile {
    pub task: Text,
    /// Within the allocation's directory.
    pub path: Text,
    pub inputs: Vec<TemplateInput>,
    /// `restart`, `signal`, `script` or `noop`. Empty in old recordings.
    pub change_mode: Text,
    pub splay: Duration,
}

/// By its name, or by the prefix of several.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum TemplateInput {
    #[strum(to_string = "the Consul key {0}")]
    Key(Text),
    #[strum(to_string = "the Vault secret {0}")]
    Secret(Text),
    #[strum(to_string = "the variable {0}")]
    Variable(Text),
}

/// From `PATH` or `PATH@NAMESPACE`, as a template names it.
pub fn variable_key(path: &str, default_namespace: &str) -> Key {
    let (path, namespace) = path.split_once('@').unwrap_or((path, default_namespace));
    Key::new(namespace, path)
}

impl TemplateInput {
    /// What a job in this namespace reads through it. `None` for a secret.
    pub fn object(&self, namespace: &str) -> Option<ObjectRef> {
        match self {
            Self::Key(key) => Some(ObjectRef::ConsulKey(key.trim_start_matches('/').into())),
            Self::Variable(path) => Some(ObjectRef::Variable(variable_key(path, namespace))),
            Self::Secret(_) => None,
        }
    }

    /// Whether a job in this namespace reads through it what was changed.
    pub fn covers(&self, namespace: &Text, change: &ChangeRecord) -> bool {
        match (self, change.kind) {
            (Self::Key(key), ChangeKind::Key) => *key == change.subject.name,
            (Self::Variable(path), ChangeKind::Variable) => variable_key(path, namespace) == change.subject,
            _ => false,
        }
    }
}

impl ConfigurationFile {
    pub fn keys(&self) -> impl Iterator<Item = &Text> {
        self.inputs.iter().filter_map(|input| if let TemplateInput::Key(key) = input { Some(key) } else { None })
    }

    pub fn variables(&self) -> impl Iterator<Item = &Text> {
        self.inputs.iter().filter_map(|input| if let TemplateInput::Variable(path) = input { Some(path) } else { None })
    }
}

/// `NAME.service.consul`, also with a tag in front or as an SRV name. One with a datacenter does not match.
static DNS_NAME: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?:^|[^\w}-])(?:_([\w-]+)\._[\w-]+|([\w-]+))\.(?:service|connect|virtual)\.consul\b").ok()
});

impl Dependency {
    /// The services that a text names through Consul's DNS.
    pub fn in_dns_names(text: &str) -> impl Iterator<Item = Self> {
        let pattern = text.contains(".consul").then(|| DNS_NAME.as_ref()).flatten();
        pattern
            .into_iter()
            .flat_map(move |pattern| pattern.captures_iter(text))
            .filter_map(|found| Some(Self::Service(Provider::Consul, found.get(1).or(found.get(2))?.as_str().into())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dns_names_give_the_service_and_nothing_else() {
        let text = "pg://u:pw@primary.db.service.consul:5432 _mq._tcp.service.consul web.virtual.consul \
                    far.service.dc2.consul ${stage}-api.service.consul x.node.consul";
        let expected = ["db", "mq", "web"].map(|name| Dependency::Service(Provider::Consul, name.into()));
        assert_eq!(Dependency::in_dns_names(text).collect::<Vec<_>>(), expected);
    }
}
