//! Where things are, and what they are called.

use std::fmt;

use serde::Serialize;

use crate::cluster::Text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    #[default]
    Nomad,
    Consul,
}

impl Provider {
    /// The name of the product's CLI.
    pub fn program(self) -> &'static str {
        match self {
            Self::Nomad => "nomad",
            Self::Consul => "consul",
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Nomad => "Nomad",
            Self::Consul => "Consul",
        })
    }
}

/// The name of a cluster that no config file names. It is part of every finding's id.
pub const UNNAMED_CLUSTER: &str = "default";

/// A Nomad region or a Consul datacenter: one Raft group with its own state.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SiteId {
    pub cluster: Text,
    pub provider: Provider,
    pub name: Text,
}

impl fmt::Display for SiteId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.provider {
            Provider::Nomad => f.pad(&self.name),
            Provider::Consul => f.pad(&format!("consul/{}", self.name)),
        }
    }
}

/// A job or a service within its namespace. Consul services have an empty one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: Text,
    pub name: Text,
}

impl Key {
    pub fn new(namespace: impl Into<Text>, name: impl Into<Text>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.namespace {
            "" | "default" => f.pad(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

/// `10.0.0.1:80`, `[::1]:80`.
pub fn endpoint(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// The host of `host:port`, without the brackets of an IPv6 address.
pub fn host_of(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']'])
}
