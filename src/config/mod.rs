//! Flags, environment and config file, resolved once into `Settings`.

mod address;
mod document;
mod environment;
mod file;
mod flags;
mod keys;
mod layer;
mod proxy;
mod resolve;
pub mod store;

use std::path::PathBuf;

use secrecy::SecretString;

pub use self::address::Address;
pub use self::document::schema;
pub use self::environment::Environment;
pub use self::file::nearest;
pub use self::flags::Flags;
pub use self::keys::{CustomCommand, KeySettings, RowName};
pub use self::proxy::ProxySettings;
pub use self::resolve::resolve;
use crate::cluster::Key;
use crate::cluster::{Colour, Notice, Provider, Quoting, Text, Tunings};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

#[derive(Clone, Debug)]
pub struct Settings {
    pub clusters: Vec<ClusterSettings>,
    pub tunings: Tunings,
    pub notify: Notice,
    pub quoting: Quoting,
    pub keys: KeySettings,
    /// For the audit log and for snapshots. `None` if there is no home directory.
    pub state_directory: Option<PathBuf>,
    pub user: Text,
    /// A command for the shell, from `VISUAL` or `EDITOR`.
    pub editor: Option<String>,
    /// Actions are planned as usual, and there is no writer to send them.
    pub only_plans: bool,
}

impl Settings {
    #[must_use]
    pub fn in_all_namespaces(mut self) -> Self {
        for connection in self.clusters.iter_mut().filter_map(|cluster| cluster.nomad.as_mut()) {
            connection.namespace = None;
        }
        self
    }
}

#[derive(Clone, Debug)]
pub struct ClusterSettings {
    pub name: Text,
    pub nomad: Option<Connection>,
    pub consul: Option<Connection>,
    pub read_only: bool,
    pub colour: Option<Colour>,
    /// In each of its regions, the variable through which consoles share their journals.
    pub shared_variable: Option<Key>,
}

impl ClusterSettings {
    pub fn connections(&self) -> impl Iterator<Item = &Connection> {
        self.nomad.iter().chain(&self.consul)
    }
}

/// How to reach one cluster's Nomad or Consul, and which part of it to watch.
#[derive(Clone, Debug)]
pub struct Connection {
    pub provider: Provider,
    /// Never empty.
    pub addresses: Vec<Address>,
    pub token: Option<TokenSource>,
    /// `user[:password]`
    pub http_auth: Option<SecretString>,
    pub tls: Tls,
    pub proxies: ProxySettings,
    /// The one region or datacenter to watch; `None` for all.
    pub site: Option<Text>,
    /// `None` for all of Nomad's, or for Consul's default.
    pub namespace: Option<Text>,
    pub partition: Option<Text>,
    /// Whether credentials may go to Nomad's client agents.
    pub ask_clients: bool,
    /// The user means to leave out the Consul in which this Nomad registers services.
    pub no_consul: bool,
}

impl Connection {
    /// With no credentials and no proxy, to all that the addresses show.
    pub fn to(provider: Provider, addresses: Vec<Address>) -> Self {
        Self {
            provider,
            addresses,
            token: None,
            http_auth: None,
            tls: Tls::default(),
            proxies: ProxySettings::default(),
            site: None,
            namespace: None,
            partition: None,
            ask_clients: false,
            no_consul: false,
        }
    }
}

#[derive(Clone, Debug)]
pub enum TokenSource {
    Literal(SecretString),
    /// The config names a variable that is not set. That cluster fails, and the others carry on.
    Unset(String),
    File(PathBuf),
    Command(String),
}

#[derive(Clone, Debug, Default)]
pub struct Tls {
    pub ca_cert: Option<PathBuf>,
    pub ca_path: Option<PathBuf>,
    /// Certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub server_name: Option<String>,
    pub skip_verify: bool,
}
