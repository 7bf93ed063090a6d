//! One agent's address with an HTTP client that is set up for it.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{ACCEPT_ENCODING, HOST};
use reqwest::{Certificate, Client, Identity, RequestBuilder};
use url::{Position, Url};

use super::Result;
use super::request::Request;
use crate::config::{Address, Tls, decode};
use crate::model::{Credential, Failure, FailureKind, seconds};

/// A connection's TLS files, read once.
#[derive(Clone, Default)]
pub struct Trust {
    roots: Vec<Certificate>,
    identity: Option<Identity>,
    skip_verify: bool,
    pub credentials: Vec<Credential>,
}

fn setup(problem: String) -> Failure {
    Failure::new(FailureKind::Setup, problem)
}

fn read_pem(path: &Path, what: &str) -> Result<String> {
    let bytes =
        std::fs::read(path).map_err(|error| setup(format!("cannot read the {what} {}: {error}", path.display())))?;
    Ok(decode(&bytes))
}

impl Trust {
    pub fn load(tls: &Tls) -> Result<Self> {
        let roots = match (&tls.ca_cert, &tls.ca_path) {
            (Some(file), _) => authorities(file, &read_pem(file, "CA certificate")?)?,
            (None, Some(folder)) => {
                let unreadable = |error| setup(format!("cannot read the CA folder {}: {error}", folder.display()));
                let files = std::fs::read_dir(folder).map_err(unreadable)?.flatten();
                let pems: Vec<String> =
                    files.filter_map(|file| read_pem(&file.path(), "CA certificate").ok()).collect();
                authorities(folder, &pems.join("\n"))?
            }
            (None, None) => {
                let system = rustls_native_certs::load_native_certs().certs;
                let usable = system.iter().filter(|der| rustls::RootCertStore::empty().add((*der).clone()).is_ok());
                usable.filter_map(|der| Certificate::from_der(der).ok()).collect()
            }
        };
        let identity = tls.identity.as_ref().map(|(cert, key)| {
            let pem = format!("{}\n{}", read_pem(cert, "client certificate")?, read_pem(key, "client key")?);
            Identity::from_pem(pem.as_bytes()).map_err(|_| {
                let (cert, key) = (cert.display(), key.display());
                setup(format!("{cert} and {key} are not a PEM certificate and an unencrypted PEM key"))
            })
        });
        let listed = |path: Option<&PathBuf>, name: &str| {
            let pem = path.and_then(|path| read_pem(path, name).ok()).unwrap_or_default();
            super::credentials::in_pem(&format!("our {name}"), &pem).into_iter()
        };
        // During a rotation a CA file holds the old one beside the new.
        let authority = listed(tls.ca_cert.as_ref(), "CA certificate").max_by_key(|each| each.ends);
        let own = listed(tls.identity.as_ref().map(|(cert, _)| cert), "client certificate").next();
        Ok(Self {
            roots,
            identity: identity.transpose()?,
            skip_verify: tls.skip_verify,
            credentials: authority.into_iter().chain(own).collect(),
        })
    }
}

fn authorities(origin: &Path, pem: &str) -> Result<Vec<Certificate>> {
    let found = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| setup(format!("{} holds no PEM certificate; point the CA setting at one", origin.display())))
}

pub struct Route {
    pub address: Address,
    /// The address, or with a server-name override that name in place of the host.
    base: Url,
    client: Client,
}

impl Route {
    pub fn new(address: Address, trust: &Trust, server_name: Option<&str>) -> Result<Self> {
        // Fails only if a provider is installed already.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with nothing but a C compiler")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("nomadscope/", env!("CARGO_PKG_VERSION")))
            // A redirect would carry the token to wherever it points, and a retry would repeat a write.
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(seconds(3))
            .tls_info(true)
            .pool_idle_timeout(seconds(20))
            .tls_certs_only(trust.roots.clone())
            .tls_danger_accept_invalid_certs(trust.skip_verify);
        if let Some(identity) = &trust.identity {
            builder = builder.identity(identity.clone());
        }
        let mut base = address.url.clone();
        if let Some(name) = server_name.filter(|_| address.is_tls()) {
            base.set_host(Some(name)).map_err(|_| setup(format!("the TLS server name {name:?} is not a host name")))?;
            // An IP address as the name would be dialled itself, without asking the resolver.
            if base.domain().is_none() && base != address.url {
                return Err(setup(format!(
                    "the TLS server name {name} must be a host name, such as server.global.nomad"
                )));
            }
            let real_host = address.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
            builder = builder.dns_resolver(AlwaysTo(real_host.to_owned())).no_proxy();
        }
        if address.is_local() {
            builder = builder.no_proxy();
        }
        #[cfg(unix)]
        if let Some(socket) = &address.socket {
            builder = builder.unix_socket(socket.clone());
        }
        let client =
            builder.build().map_err(|error| setup(format!("TLS setup failed: {}", super::diagnose::root(&error))))?;
        Ok(Self { address, base, client })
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

/// reqwest has no server-name setting, so the name goes into the URL and resolves to the real host.
struct AlwaysTo(String);

impl Resolve for AlwaysTo {
    fn resolve(&self, _: Name) -> Resolving {
        let host = self.0.clone();
        Box::pin(async move { Ok(Box::new(tokio::net::lookup_host((host, 0)).await?) as Addrs) })
    }
}
