//! One agent's address with an HTTP client that is set up for it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{ACCEPT_ENCODING, HOST};
use reqwest::{Client, ClientBuilder, Proxy, RequestBuilder};
use url::{Position, Url};

use super::diagnose::root;
use super::request::Request;
use super::tls::Trust;
use super::tunnel::Tunnel;
use crate::client::api::Result;
use crate::cluster::{Failure, FailureKind, seconds};
use crate::config::{Address, ProxySettings};

fn setup(problem: impl std::fmt::Display) -> Failure {
    Failure::new(FailureKind::Setup, problem.to_string())
}

/// What the certificate must be for, in place of the address's host.
#[derive(Clone, Copy)]
pub enum ServerName<'a> {
    /// For an address that the user gave, where a load balancer may route by it.
    Given(Option<&'a str>),
    /// An agent ignores SNI, so no tunnel through a proxy is opened for each.
    OfAgent(Option<&'a str>),
}

pub struct Route {
    pub address: Address,
    /// The address, or with a server-name override that name in place of the host.
    base: Url,
    /// The host and port of the proxy that requests go through.
    pub proxy: Option<String>,
    client: Client,
    tunnel: Option<Tunnel>,
}

fn client_builder(tls: rustls::ClientConfig) -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("nomadscope/", env!("CARGO_PKG_VERSION")))
        // A redirect would carry the token to wherever it points, and a retry would repeat a write.
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(seconds(3))
        .tls_info(true)
        .pool_idle_timeout(seconds(20))
        .no_proxy()
        .tls_backend_preconfigured(tls)
}

fn build(builder: ClientBuilder) -> Result<Client> {
    builder.build().map_err(|error| setup(format!("TLS setup failed: {}", root(&error))))
}

impl Route {
    pub fn new(address: Address, trust: &Trust, name: ServerName, proxies: &ProxySettings) -> Result<Self> {
        let (ServerName::Given(server_name) | ServerName::OfAgent(server_name)) = name;
        let server_name = server_name.filter(|_| address.is_tls());
        let mut builder = client_builder(trust.client_config(server_name)?);
        let (mut base, proxy) = (address.url.clone(), proxies.proxy_for(&address).map_err(setup)?);
        let through = proxy.clone().map(Proxy::all).transpose().map_err(|error| setup(root(&error)))?;
        // A SOCKS proxy dials the host in the URL, so there a server name is only checked.
        let can_send =
            proxy.as_ref().is_none_or(|url| url.scheme() != "socks5h" && matches!(name, ServerName::Given(_)));
        let sni = server_name.filter(|name| name.parse::<std::net::IpAddr>().is_err() && can_send);
        if let Some(name) = sni {
            base.set_host(Some(name)).map_err(|_| setup(format!("the TLS server name {name:?} is not a host name")))?;
        }
        let (host, mut tunnel) = (address.url.host_str().unwrap_or_default(), None);
        builder = match (through, sni) {
            (Some(through), Some(_)) => {
                let to_proxy = build(client_builder(trust.client_config(None)?).proxy(through))?;
                let target = format!("{host}:{}", address.url.port_or_known_default().unwrap_or_default());
                let opened = Tunnel::open(to_proxy, target)
                    .map_err(|error| setup(format!("cannot open a socket for the proxy: {error}")))?;
                builder.unix_socket(tunnel.insert(opened).socket())
            }
            (Some(through), None) => builder.proxy(through),
            (None, Some(_)) => builder.dns_resolver(AlwaysTo(host.trim_matches(['[', ']']).to_owned())),
            (None, None) => builder,
        };
        #[cfg(unix)]
        if let Some(socket) = &address.socket {
            builder = builder.unix_socket(socket.clone());
        }
        let proxy = proxy.map(|url| url[Position::BeforeHost..Position::AfterPort].to_owned());
        Ok(Self { address, base, proxy, client: build(builder)?, tunnel })
    }

    pub fn tunnel_failure(&self) -> Option<String> {
        self.tunnel.as_ref()?.failure()
    }

    pub fn prepare(&self, request: &Request) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(&request.path);
        }
        let compressed = request.bulky && !self.address.is_local();
        let mut builder = self.client.request(request.method.clone(), url);
        if request.upgrades {
            let key = BASE64_STANDARD.encode(fastrand::u128(..).to_le_bytes());
            builder = builder
                .header("Connection", "Upgrade")
                .header("Upgrade", "websocket")
                .header("Sec-WebSocket-Version", "13")
                .header("Sec-WebSocket-Key", key);
        }
        (if request.body.is_empty() { builder } else { builder.body(request.body.clone()) })
            .query(&request.query)
            .header(HOST, &self.address.url[Position::BeforeHost..Position::AfterPort])
            .header(ACCEPT_ENCODING, if compressed { "gzip" } else { "identity" })
    }
}

/// reqwest has no setting for SNI, so the name goes into the URL and resolves to the real host.
struct AlwaysTo(String);

impl Resolve for AlwaysTo {
    fn resolve(&self, _: Name) -> Resolving {
        let host = self.0.clone();
        Box::pin(async move { Ok(Box::new(tokio::net::lookup_host((host, 0)).await?) as Addrs) })
    }
}
