//! Connection flags. They do not use clap's `env`, which would print a token's value in `--help`.

use std::path::PathBuf;

use super::TokenSource;
use super::layer::Layer;

const NOMAD: &str = "Nomad connection";
const CONSUL: &str = "Consul connection";
const CLUSTERS: &str = "Clusters";

#[derive(Clone, Default, clap::Args)]
#[expect(clippy::doc_markdown, clippy::struct_excessive_bools, reason = "each field is a flag with its help text")]
pub struct Flags {
    /// The config file [NOMADSCOPE_CONFIG; default: ~/.config/nomadscope/config.toml]
    #[arg(long, global = true, value_name = "FILE", help_heading = CLUSTERS)]
    pub config: Option<PathBuf>,
    /// A cluster of the config file; repeat it for several, or give '*' for all
    #[arg(long, global = true, value_name = "NAME", help_heading = CLUSTERS)]
    pub cluster: Vec<String>,
    /// Make every change to a cluster impossible [NOMADSCOPE_READ_ONLY]
    #[arg(long, global = true, help_heading = CLUSTERS)]
    pub read_only: bool,
    /// Watch Consul alone
    #[arg(long, global = true, help_heading = CLUSTERS)]
    pub no_nomad: bool,

    /// Watch Nomad alone, and judge jobs without their services in Consul [NOMADSCOPE_NO_CONSUL]
    #[arg(long, global = true, help_heading = CLUSTERS, conflicts_with_all = ["no_nomad", "consul_address"])]
    pub no_consul: bool,
    /// Any Nomad agent; repeat it to give fallbacks [NOMAD_ADDR; default: 127.0.0.1:4646]
    #[arg(long, global = true, value_name = "URL", help_heading = NOMAD)]
    pub address: Vec<String>,
    /// Watch only this region [NOMAD_REGION; default: all]
    #[arg(long, global = true, help_heading = NOMAD)]
    pub region: Option<String>,
    /// Watch only this namespace [NOMAD_NAMESPACE; default: all]
    #[arg(long, global = true, help_heading = NOMAD)]
    pub namespace: Option<String>,
    /// ACL token [NOMAD_TOKEN]
    #[arg(long, global = true, help_heading = NOMAD)]
    pub token: Option<String>,
    /// Basic authentication [NOMAD_HTTP_AUTH]
    #[arg(long, global = true, value_name = "USER[:PASSWORD]", help_heading = NOMAD)]
    pub http_auth: Option<String>,
    /// CA certificate [NOMAD_CACERT]
    #[arg(long, global = true, value_name = "FILE", help_heading = NOMAD)]
    pub ca_cert: Option<PathBuf>,
    /// Directory of CA certificates [NOMAD_CAPATH]
    #[arg(long, global = true, value_name = "DIRECTORY", help_heading = NOMAD)]
    pub ca_path: Option<PathBuf>,
    /// Client certificate [NOMAD_CLIENT_CERT]
    #[arg(long, global = true, value_name = "FILE", help_heading = NOMAD)]
    pub client_cert: Option<PathBuf>,
    /// Client key [NOMAD_CLIENT_KEY]
    #[arg(long, global = true, value_name = "FILE", help_heading = NOMAD)]
    pub client_key: Option<PathBuf>,
    /// The name to expect in the server's certificate [NOMAD_TLS_SERVER_NAME]
    #[arg(long, global = true, value_name = "NAME", help_heading = NOMAD)]
    pub tls_server_name: Option<String>,
    /// Accept any certificate [NOMAD_SKIP_VERIFY]
    #[arg(long, global = true, help_heading = NOMAD)]
    pub tls_skip_verify: bool,
    /// Send the tokens to each node's own Nomad and Consul agent too, for its heartbeat, services and log [NOMADSCOPE_ASK_CLIENTS]
    #[arg(long, global = true, help_heading = NOMAD)]
    pub ask_clients: bool,

    /// Any Consul agent. Without one, Consul is not contacted [CONSUL_HTTP_ADDR]
    #[arg(long, global = true, value_name = "URL", help_heading = CONSUL)]
    pub consul_address: Vec<String>,
    /// Watch only this datacenter [default: all]
    #[arg(long, global = true, value_name = "NAME", help_heading = CONSUL)]
    pub consul_datacenter: Option<String>,
    /// Enterprise namespace [CONSUL_NAMESPACE]
    #[arg(long, global = true, value_name = "NAME", help_heading = CONSUL)]
    pub consul_namespace: Option<String>,
    /// Enterprise partition [CONSUL_PARTITION]
    #[arg(long, global = true, value_name = "NAME", help_heading = CONSUL)]
    pub consul_partition: Option<String>,
    /// ACL token [CONSUL_HTTP_TOKEN]
    #[arg(long, global = true, value_name = "TOKEN", help_heading = CONSUL)]
    pub consul_token: Option<String>,
    /// A file that holds the token [CONSUL_HTTP_TOKEN_FILE]
    #[arg(long, global = true, value_name = "FILE", help_heading = CONSUL, conflicts_with = "consul_token")]
    pub consul_token_file: Option<PathBuf>,
    /// Basic authentication [CONSUL_HTTP_AUTH]
    #[arg(long, global = true, value_name = "USER[:PASSWORD]", help_heading = CONSUL)]
    pub consul_http_auth: Option<String>,
    /// CA certificate [CONSUL_CACERT]
    #[arg(long, global = true, value_name = "FILE", help_heading = CONSUL)]
    pub consul_ca_cert: Option<PathBuf>,
    /// Directory of CA certificates [CONSUL_CAPATH]
    #[arg(long, global = true, value_name = "DIRECTORY", help_heading = CONSUL)]
    pub consul_ca_path: Option<PathBuf>,
    /// Client certificate [CONSUL_CLIENT_CERT]
    #[arg(long, global = true, value_name = "FILE", help_heading = CONSUL)]
    pub consul_client_cert: Option<PathBuf>,
    /// Client key [CONSUL_CLIENT_KEY]
    #[arg(long, global = true, value_name = "FILE", help_heading = CONSUL)]
    pub consul_client_key: Option<PathBuf>,
    /// The name to expect in the server's certificate [CONSUL_TLS_SERVER_NAME]
    #[arg(long, global = true, value_name = "NAME", help_heading = CONSUL)]
    pub consul_tls_server_name: Option<String>,
    /// Accept any certificate [CONSUL_HTTP_SSL_VERIFY=false]
    #[arg(long, global = true, help_heading = CONSUL)]
    pub consul_tls_skip_verify: bool,
}

impl Flags {
    /// Nomad's and Consul's.
    pub(super) fn into_layers(self) -> (Layer, Layer) {
        let literal = |token: String| TokenSource::Literal(token.into());
        let nomad = Layer {
            addresses: self.address,
            token: self.token.map(literal),
            http_auth: self.http_auth.map(Into::into),
            ca_cert: self.ca_cert,
            ca_path: self.ca_path,
            client_cert: self.client_cert,
            client_key: self.client_key,
            tls_server_name: self.tls_server_name,
            tls_skip_verify: self.tls_skip_verify.then_some(true),
            site: self.region,
            namespace: self.namespace,
            ask_clients: self.ask_clients.then_some(true),
            no_consul: if self.consul_address.is_empty() { self.no_consul.then_some(true) } else { Some(false) },
            ..Layer::default()
        };
        let consul = Layer {
            addresses: self.consul_address,
            token: self.consul_token.map(literal).or(self.consul_token_file.map(TokenSource::File)),
            http_auth: self.consul_http_auth.map(Into::into),
            ca_cert: self.consul_ca_cert,
            ca_path: self.consul_ca_path,
            client_cert: self.consul_client_cert,
            client_key: self.consul_client_key,
            tls_server_name: self.consul_tls_server_name,
            tls_skip_verify: self.consul_tls_skip_verify.then_some(true),
            site: self.consul_datacenter,
            namespace: self.consul_namespace,
            partition: self.consul_partition,
            ..Layer::default()
        };
        (nomad, consul)
    }
}
