//! Connection settings from one origin: flags, environment or file.

use std::path::PathBuf;

use secrecy::SecretString;

use super::address::default_port;
use super::{Address, ConfigError, Connection, Environment, ProxySettings, Tls, TokenSource};
use crate::cluster::{Provider, Text};

#[derive(Clone, Debug, Default)]
pub struct Layer {
    pub addresses: Vec<String>,
    pub token: Option<TokenSource>,
    pub http_auth: Option<SecretString>,
    pub ca_cert: Option<PathBuf>,
    pub ca_path: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub tls_server_name: Option<String>,
    pub tls_skip_verify: Option<bool>,
    /// `CONSUL_HTTP_SSL`, which turns even an `http://` address into `https://`.
    pub force_tls: Option<bool>,
    pub site: Option<String>,
    pub namespace: Option<String>,
    pub partition: Option<String>,
    pub ask_clients: Option<bool>,
    pub no_consul: Option<bool>,
}

impl Layer {
    pub fn over(self, under: Self) -> Self {
        Self {
            addresses: if self.addresses.is_empty() { under.addresses } else { self.addresses },
            token: self.token.or(under.token),
            http_auth: self.http_auth.or(under.http_auth),
            ca_cert: self.ca_cert.or(under.ca_cert),
            ca_path: self.ca_path.or(under.ca_path),
            client_cert: self.client_cert.or(under.client_cert),
            client_key: self.client_key.or(under.client_key),
            tls_server_name: self.tls_server_name.or(under.tls_server_name),
            tls_skip_verify: self.tls_skip_verify.or(under.tls_skip_verify),
            force_tls: self.force_tls.or(under.force_tls),
            site: self.site.or(under.site),
            namespace: self.namespace.or(under.namespace),
            partition: self.partition.or(under.partition),
            ask_clients: self.ask_clients.or(under.ask_clients),
            no_consul: self.no_consul.or(under.no_consul),
        }
    }

    /// Only what means the same in any cluster.
    pub fn scope(&self) -> Self {
        Self {
            site: self.site.clone(),
            namespace: self.namespace.clone(),
            ask_clients: self.ask_clients,
            no_consul: self.no_consul,
            ..Self::default()
        }
    }

    pub fn has_credentials_or_address(&self) -> bool {
        let files = [&self.ca_cert, &self.ca_path, &self.client_cert, &self.client_key];
        !self.addresses.is_empty()
            || self.token.is_some()
            || self.http_auth.is_some()
            || self.tls_server_name.is_some()
            || self.tls_skip_verify.is_some()
            || files.iter().any(|file| file.is_some())
    }

    /// Whether the two name an agent in common, however each spells it.
    pub fn shares_address(&self, other: &Self, provider: Provider) -> bool {
        let places = |layer: &Self| -> Vec<_> {
            let parsed = layer.addresses.iter().filter_map(|typed| Address::parse(typed, provider, false).ok());
            let place = |Address { url, socket }| {
                (url.host_str().map(str::to_owned), url.port_or_known_default(), url.path().to_owned(), socket)
            };
            parsed.map(|(address, _)| place(address)).collect()
        };
        let theirs = places(other);
        places(self).iter().any(|place| theirs.contains(place))
    }

    pub fn finish(mut self, provider: Provider, proxies: &ProxySettings) -> Result<Connection, ConfigError> {
        let identity = match (self.client_cert, self.client_key) {
            (Some(cert), Some(key)) => Some((cert, key)),
            (None, None) => None,
            _ => {
                return Err(ConfigError(format!(
                    "{provider}: a client certificate and its key must be given together"
                )));
            }
        };
        let has_tls_files = self.ca_cert.is_some() || self.ca_path.is_some() || identity.is_some();
        let secure = self.force_tls.unwrap_or(has_tls_files);
        if self.addresses.is_empty() {
            self.addresses.push(format!("127.0.0.1:{}", default_port(provider)));
        }
        let mut addresses = Vec::new();
        for typed in &self.addresses {
            let (mut address, credentials) = Address::parse(typed, provider, secure)?;
            if self.force_tls == Some(true) && address.socket.is_none() {
                let _ = address.url.set_scheme("https");
            }
            self.http_auth = self.http_auth.or(credentials);
            addresses.push(address);
        }
        let narrowing = |name: Option<String>| name.map(|name| Text::new(name.trim())).filter(|name| *name != "*");
        Ok(Connection {
            provider,
            addresses,
            token: self.token,
            http_auth: self.http_auth,
            tls: Tls {
                ca_cert: self.ca_cert,
                ca_path: self.ca_path,
                identity,
                server_name: self.tls_server_name.map(|name| name.trim().to_owned()),
                skip_verify: self.tls_skip_verify.unwrap_or(false),
            },
            proxies: proxies.clone(),
            site: narrowing(self.site).and_then(Text::non_empty),
            namespace: narrowing(self.namespace).and_then(Text::non_empty),
            partition: narrowing(self.partition).and_then(Text::non_empty),
            ask_clients: self.ask_clients.unwrap_or(false),
            no_consul: self.no_consul.unwrap_or(false),
        })
    }
}

impl Environment {
    pub(super) fn nomad(&self) -> Result<Layer, ConfigError> {
        Ok(Layer {
            addresses: self.get("NOMAD_ADDR").into_iter().collect(),
            token: self.token("NOMAD_TOKEN"),
            http_auth: self.get("NOMAD_HTTP_AUTH").map(Into::into),
            tls_skip_verify: self.switch("NOMAD_SKIP_VERIFY")?,
            site: self.get("NOMAD_REGION"),
            no_consul: self.switch("NOMADSCOPE_NO_CONSUL")?,
            ask_clients: self.switch("NOMADSCOPE_ASK_CLIENTS")?,
            ..self.common("NOMAD")
        })
    }

    pub(super) fn consul(&self) -> Result<Layer, ConfigError> {
        Ok(Layer {
            addresses: self.get("CONSUL_HTTP_ADDR").into_iter().collect(),
            token: self.path("CONSUL_HTTP_TOKEN_FILE").map(TokenSource::File).or(self.token("CONSUL_HTTP_TOKEN")),
            http_auth: self.get("CONSUL_HTTP_AUTH").map(Into::into),
            tls_skip_verify: self.switch("CONSUL_HTTP_SSL_VERIFY")?.map(|verify| !verify),
            force_tls: self.switch("CONSUL_HTTP_SSL")?,
            partition: self.get("CONSUL_PARTITION"),
            ..self.common("CONSUL")
        })
    }

    pub(super) fn token(&self, name: &str) -> Option<TokenSource> {
        self.get(name).map(|token| TokenSource::Literal(token.into()))
    }

    fn common(&self, prefix: &str) -> Layer {
        Layer {
            ca_cert: self.path(&format!("{prefix}_CACERT")),
            ca_path: self.path(&format!("{prefix}_CAPATH")),
            client_cert: self.path(&format!("{prefix}_CLIENT_CERT")),
            client_key: self.path(&format!("{prefix}_CLIENT_KEY")),
            tls_server_name: self.get(&format!("{prefix}_TLS_SERVER_NAME")),
            namespace: self.get(&format!("{prefix}_NAMESPACE")),
            ..Layer::default()
        }
    }
}
