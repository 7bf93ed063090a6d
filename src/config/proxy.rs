//! The proxy variables, read as Go reads them, so that a token goes only where the `nomad` CLI would send it.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

use super::{Address, ConfigError, Environment};

#[derive(Clone, Default)]
pub struct ProxySettings {
    http: Option<String>,
    https: Option<String>,
    no_proxy: String,
}

/// Leaves out the URLs, which may hold a password.
impl std::fmt::Debug for ProxySettings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ProxySettings").finish_non_exhaustive()
    }
}

impl ProxySettings {
    /// Go ignores `ALL_PROXY`, and an empty upper-case variable does not hide the lower-case one.
    pub fn from_environment(environment: &Environment) -> Self {
        let get = |name: &str| environment.get(name).or_else(|| environment.get(&name.to_lowercase()));
        Self { http: get("HTTP_PROXY"), https: get("HTTPS_PROXY"), no_proxy: get("NO_PROXY").unwrap_or_default() }
    }

    /// `None` for a direct connection.
    pub fn proxy_for(&self, address: &Address) -> Result<Option<Url>, ConfigError> {
        let (name, value) = if address.is_tls() { ("HTTPS_PROXY", &self.https) } else { ("HTTP_PROXY", &self.http) };
        let is_excluded = self.no_proxy.to_lowercase().split(',').any(|entry| excludes(entry.trim(), &address.url));
        let Some(value) = value.as_ref().filter(|_| !address.is_local() && !is_excluded) else { return Ok(None) };
        // Go lets a SOCKS proxy resolve the host name, which reqwest calls `socks5h`.
        let whole = match value.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("socks5") => format!("socks5h://{rest}"),
            Some(_) => value.clone(),
            None => format!("http://{value}"),
        };
        let url = Url::parse(&whole).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "socks5h"));
        url.map(Some).ok_or_else(|| ConfigError(format!("{name} must be an http://, https:// or socks5:// address")))
    }
}

/// Whether one entry of `NO_PROXY` covers the URL.
fn excludes(entry: &str, url: &Url) -> bool {
    let ip = match url.host() {
        Some(Host::Ipv4(ip)) => Some(IpAddr::V4(ip)),
        Some(Host::Ipv6(ip)) => Some(IpAddr::V6(ip)),
        _ => None,
    };
    if let Ok(range) = entry.parse::<IpNet>() {
        return ip.is_some_and(|ip| range.contains(&ip));
    }
    let (host, port) = match entry.rsplit_once(':') {
        Some((host, port)) if entry.parse::<IpAddr>().is_err() => (host.trim_matches(['[', ']']), port),
        _ => (entry, ""),
    };
    let is_same_host = match (host.parse::<IpAddr>(), url.domain()) {
        (Ok(listed), _) => ip == Some(listed),
        (Err(_), None) => false,
        (Err(_), Some(domain)) => match host.strip_prefix("*.").or(host.strip_prefix('.')) {
            Some(parent) => domain.ends_with(&format!(".{parent}")),
            None => domain == host || (!host.is_empty() && domain.ends_with(&format!(".{host}"))),
        },
    };
    entry == "*" || (is_same_host && (port.is_empty() || port.parse().ok() == url.port_or_known_default()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;

    fn proxy(variables: &[(&str, &str)], address: &str) -> Result<Option<String>, String> {
        let settings = ProxySettings::from_environment(&variables.iter().copied().collect());
        let found = settings.proxy_for(&Address::parse(address, Provider::Nomad, false).unwrap().0);
        found.map(|url| url.map(String::from)).map_err(|error| error.to_string())
    }

    #[test]
    fn the_variables_are_chosen_as_go_chooses_them() {
        for (variables, address, expected) in [
            (&[("HTTP_PROXY", "p:3128")][..], "nomad", Some("http://p:3128/")),
            (&[("HTTP_PROXY", ""), ("http_proxy", "http://p")], "nomad", Some("http://p/")),
            (&[("HTTPS_PROXY", "socks5://p:1080")], "https://nomad", Some("socks5h://p:1080")),
            (&[("HTTP_PROXY", "p")], "https://nomad", None),
            (&[("ALL_PROXY", "p"), ("all_proxy", "p")], "nomad", None),
            (&[("HTTP_PROXY", "p")], "127.0.1.1", None),
            (&[("HTTP_PROXY", "p")], "localhost", None),
            (&[("HTTP_PROXY", "p")], "unix:///run/nomad.sock", None),
        ] {
            assert_eq!(proxy(variables, address), Ok(expected.map(str::to_owned)), "{variables:?} {address}");
        }
        assert!(proxy(&[("HTTP_PROXY", "ftp://u:hunter2@p")], "nomad").unwrap_err().starts_with("HTTP_PROXY must be"));
    }

    #[test]
    fn no_proxy_takes_ports_wildcards_and_ranges() {
        for (no_proxy, address, is_direct) in [
            ("*", "10.0.0.1", true),
            ("a, 10.0.0.1:4646", "10.0.0.1", true),
            ("10.0.0.1:4647", "10.0.0.1", false),
            ("10.0.0.0/8", "10.9.9.9", true),
            ("[fd00::1]:4646", "fd00::1", true),
            ("fd00::1", "fd00::1", true),
            ("Example.com", "example.com", true),
            ("example.com:4646", "a.example.com", true),
            ("example.com", "badexample.com", false),
            ("*.example.com", "a.example.com", true),
            (".example.com", "example.com", false),
            (",", "example.com", false),
        ] {
            let found = proxy(&[("HTTP_PROXY", "p"), ("NO_PROXY", no_proxy)], address).unwrap();
            assert_eq!(found.is_none(), is_direct, "{no_proxy} {address}");
        }
    }
}
