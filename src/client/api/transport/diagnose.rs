//! Turns whatever went wrong with a request into one sentence with the cause and the cure.

use std::error::Error;
use std::io;

use reqwest::StatusCode;
use rustls::{AlertDescription, CertificateError};

use super::request::Request;
use crate::cluster::{Failure, FailureKind, Provider};
use crate::config::Address;

/// How much of an agent's own error text is repeated.
const QUOTED_CHARACTERS: usize = 160;

pub struct Attempt<'a> {
    pub provider: Provider,
    pub address: &'a Address,
    pub proxy: Option<&'a str>,
    pub request: &'a Request,
    pub has_token: bool,
}

/// The error and its causes. `io::Error::source` skips the error that it wraps, hence the detour.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => (*error).source(),
    })
}

pub fn root(error: &reqwest::Error) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

impl Attempt<'_> {
    fn variable(&self, nomad: &'static str, consul: &'static str) -> &'static str {
        if self.provider == Provider::Nomad { nomad } else { consul }
    }

    pub fn timed_out(&self) -> Failure {
        let Self { address, request, .. } = self;
        let sentence = format!("{address} did not answer {request} within {} s", request.time_limit.as_secs());
        Failure::new(FailureKind::Interrupted, sentence + "; an agent may be frozen, overloaded or cut off")
    }

    pub fn broke(&self, error: &reqwest::Error, in_tunnel: Option<String>) -> Failure {
        let Self { provider, address, .. } = self;
        if let Some(tls) = causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            return Failure::new(FailureKind::Setup, self.tls(tls));
        }
        if !error.is_connect() {
            return Failure::new(
                FailureKind::Interrupted,
                format!("the connection to {address} broke: {}", root(error)),
            );
        }
        let setting = self.variable("NOMAD_ADDR", "CONSUL_HTTP_ADDR");
        let kind = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>()).last().map(io::Error::kind);
        let sentence = if let Some(proxy) = self.proxy {
            let cure = "check it, or add the host to NO_PROXY";
            format!(
                "cannot connect to {address} through the proxy {proxy} ({}); {cure}",
                in_tunnel.unwrap_or_else(|| root(error))
            )
        } else if matches!(kind, Some(io::ErrorKind::ConnectionRefused | io::ErrorKind::NotFound)) {
            format!("{address} refused the connection; check that {provider} runs there, or set {setting}")
        } else if causes(error).any(|cause| cause.to_string().starts_with("dns error")) {
            format!("the host name in {address} does not resolve; check {setting} and your VPN")
        } else if error.is_timeout() {
            format!("connecting to {address} timed out; check your VPN, firewalls and {setting}")
        } else {
            format!("cannot connect to {address} ({}); check your network and {setting}", root(error))
        };
        Failure::new(FailureKind::Unreachable, sentence)
    }

    fn tls(&self, error: &rustls::Error) -> String {
        use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, HandshakeFailure, UnknownCA};
        let address = self.address;
        let prefix = self.variable("NOMAD", "CONSUL");
        match error {
            rustls::Error::InvalidMessage(_) => format!("{address} does not speak TLS; use http:// in the address"),
            rustls::Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. }) => {
                let names = presented.iter().filter_map(|name| name.split('"').nth(1));
                let names = crate::cluster::listed(names, 3);
                format!(
                    "the certificate of {address} is for another name ({names}); set {prefix}_TLS_SERVER_NAME to it"
                )
            }
            rustls::Error::InvalidCertificate(CertificateError::Expired | CertificateError::ExpiredContext { .. }) => {
                format!("the certificate of {address} has expired; renew it, or check this machine's clock")
            }
            rustls::Error::InvalidCertificate(problem) => {
                format!(
                    "the certificate of {address} is not trusted ({problem}); set {prefix}_CACERT to the cluster's CA"
                )
            }
            rustls::Error::AlertReceived(
                CertificateRequired | BadCertificate | UnknownCA | CertificateExpired | HandshakeFailure,
            ) => {
                format!(
                    "{address} requires a valid client certificate; set {prefix}_CLIENT_CERT and {prefix}_CLIENT_KEY"
                )
            }
            other => format!("TLS with {address} failed ({other}); check the certificate settings"),
        }
    }

    pub fn web_page(&self) -> Failure {
        let Self { provider, address, .. } = self;
        let sentence =
            format!("{address} answered with a web page, perhaps a login; use an address of {provider}'s own API");
        Failure::new(FailureKind::Setup, sentence)
    }

    pub fn redirected(&self, location: &str) -> Failure {
        let target = location.split(['?', '#']).next().unwrap_or_default();
        let sentence =
            format!("{} redirects to {target}, where no token is sent; use the API's own address", self.address);
        Failure::new(FailureKind::Setup, sentence)
    }

    pub fn refused(&self, status: StatusCode, body: &str) -> Failure {
        let Self { provider, address, request, .. } = self;
        let said: String = body.trim().chars().take(QUOTED_CHARACTERS).collect();
        let says = |words: &[&str]| words.iter().any(|word| body.contains(word));
        let token = self.variable("NOMAD_TOKEN", "CONSUL_HTTP_TOKEN");
        let (kind, sentence) = if says(&["HTTP request to an HTTPS server", "plain HTTP request was sent to HTTPS"]) {
            (FailureKind::Setup, format!("{address} speaks TLS; use https:// in the address"))
        } else if status == StatusCode::UNAUTHORIZED && !says(&["ACL"]) {
            let setting = self.variable("NOMAD_HTTP_AUTH", "CONSUL_HTTP_AUTH");
            (FailureKind::Setup, format!("{address} requires a valid user and password; set {setting}"))
        } else if said.starts_with('<') && status.is_server_error() {
            (FailureKind::NoPath, format!("a proxy at {address} answered {status}; check the agents behind it"))
        } else if said.starts_with('<') {
            return self.web_page();
        } else if says(&["ACL token expired"]) {
            (FailureKind::Denied, format!("the {provider} token has expired; put a new one in {token}"))
        } else if says(&["ACL token not found", "ACL not found", "token lookup failed"]) {
            (FailureKind::Denied, format!("{provider} does not know the token, which may have expired; check {token}"))
        } else if status == StatusCode::FORBIDDEN || says(&["Permission denied"]) {
            let needs = if request.needs.is_empty() { "permission" } else { request.needs };
            let sentence = if self.has_token {
                format!("the {provider} token lacks {needs}, or is unknown or expired; check {token}")
            } else {
                format!("{provider} requires an ACL token with {needs}; set {token}")
            };
            (FailureKind::Denied, sentence)
        } else if says(&["No cluster leader"]) {
            (FailureKind::NoLeader, format!("the {provider} servers have no leader"))
        } else if status == StatusCode::TOO_MANY_REQUESTS || says(&["rate limit exceeded"]) {
            (FailureKind::Throttled, format!("{address} is limiting our requests; waiting before the next"))
        } else if says(&["No path to", "rpc error", "no servers", "No known Consul servers", "Remote DC has no server"])
        {
            (FailureKind::NoPath, format!("{address} cannot pass the request on: {said}"))
        } else if status >= StatusCode::BAD_GATEWAY {
            (FailureKind::NoPath, format!("a proxy at {address} answered {status}: {said}; check the agents behind it"))
        } else if status == StatusCode::NOT_FOUND {
            let is_endpoint = said.is_empty() || says(&["page not found", "Invalid URL"]);
            (
                FailureKind::NotFound,
                if is_endpoint { format!("{address} has no {request}") } else { format!("{provider} says: {said}") },
            )
        } else {
            // Nomad nests the reasons for rejecting a job, and the one that matters comes last.
            let said: String =
                body.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(3 * QUOTED_CHARACTERS).collect();
            (FailureKind::Rejected, format!("{address} answered {request} with {}: {said}", status.as_u16()))
        };
        Failure::new(kind, sentence)
    }
}
