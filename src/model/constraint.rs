//! A job's constraints, as far as they can be held against a node from here.

use super::{Node, Release, Text, is_kept_attribute};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Constraint {
    pub target: Text,
    pub operand: Text,
    pub value: Text,
}

impl Constraint {
    /// `None` if only the scheduler can tell.
    pub fn allows(&self, node: &Node) -> Option<bool> {
        let actual = match &*self.target {
            "${node.unique.name}" => Some(&node.name),
            "${node.unique.id}" => Some(&node.id),
            "${node.class}" => Some(&node.class),
            "${node.datacenter}" => Some(&node.datacenter),
            "${node.pool}" => Some(&node.pool),
            "${attr.nomad.service_discovery}" => return Some(true),
            target => {
                let name = target.strip_prefix("${attr.")?.strip_suffix('}').filter(|name| is_kept_attribute(name))?;
                node.detail.as_ref().filter(|detail| !detail.attributes.is_empty())?.attributes.get(name)
            }
        };
        match (&*self.operand, actual) {
            _ if self.value.contains("${") => None,
            ("=" | "==" | "is", _) => Some(actual == Some(&self.value)),
            ("!=" | "not", _) => Some(actual != Some(&self.value)),
            ("is_set", _) => Some(actual.is_some()),
            ("is_not_set", _) => Some(actual.is_none()),
            ("semver" | "version" | "set_contains", None) => Some(false),
            ("semver" | "version", Some(actual)) => {
                // A pre-release counts differently for each of the two operands.
                let least =
                    self.value.strip_prefix(">=").filter(|least| !least.contains(',') && !actual.contains('-'))?;
                Some(Release::parse(actual.trim_start_matches('v'))? >= Release::parse(least.trim())?)
            }
            ("set_contains", Some(actual)) => {
                Some(self.value.split(',').all(|wanted| actual.split(',').any(|own| own.trim() == wanted.trim())))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::NodeDetail;

    #[test]
    fn the_constraints_that_servers_add_are_evaluated() {
        let own =
            [("consul.version", "1.7.3"), ("plugins.cni.version.bridge", "v1.4.0"), ("os.signals", "SIGHUP,SIGINT")];
        let attributes = own.map(|(name, value)| (name.into(), value.into())).into();
        let node = Node { detail: Some(NodeDetail { attributes, ..NodeDetail::default() }), ..Node::default() };
        let cases = [
            ("consul.version", "semver", ">= 1.7.0", Some(true)),
            ("consul.version", "semver", ">= 1.8.0", Some(false)),
            ("consul.version", "semver", ">= 1.7.0, < 2", None),
            ("vault.version", "semver", ">= 0.6.1", Some(false)),
            ("plugins.cni.version.bridge", "semver", ">= 0.4.0", Some(true)),
            ("os.signals", "set_contains", "SIGHUP", Some(true)),
            ("os.name", "=", "debian", None),
        ];
        for (name, operand, value, expected) in cases {
            let constraint =
                Constraint { target: format!("${{attr.{name}}}").into(), operand: operand.into(), value: value.into() };
            assert_eq!(constraint.allows(&node), expected, "{name} {value}");
        }
    }
}
