//! Addresses as people type and paste them.

use std::fmt;
use std::net::Ipv6Addr;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use secrecy::SecretString;
use url::{Host, Url};

use super::ConfigError;
use crate::cluster::{Provider, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// Holds no credentials. Its path is the prefix of a reverse proxy, if any.
    pub url: Url,
    pub socket: Option<PathBuf>,
}

impl Address {
    /// Also returns the `user:password` that the address held. `secure` picks the scheme where none is given.
    pub fn parse(typed: &str, provider: Provider, secure: bool) -> Result<(Self, Option<SecretString>), ConfigError> {
        let text = typed.trim_matches(|c: char| c.is_whitespace() || "\"'<>\u{feff}\u{200b}".contains(c));
        let invalid = |why: &dyn fmt::Display| {
            let shown = Text::new(text.rsplit('@').next().and_then(|rest| rest.split('?').next()).unwrap_or_default());
            let example = format!("https://host:{}", default_port(provider));
            ConfigError(format!("the {provider} address {shown:?} is not valid ({why}); write it as {example}"))
        };
        let (scheme, rest) = match text.split_once("://") {
            Some((scheme, rest)) => (Some(scheme.to_ascii_lowercase()), rest),
            None => (None, text),
        };
        let (full, socket) = match scheme.as_deref() {
            Some("unix") if rest.is_empty() => return Err(invalid(&"no path")),
            Some("unix") => ("http://localhost".to_owned(), Some(PathBuf::from(rest))),
            Some(scheme @ ("http" | "https")) => (format!("{scheme}://{rest}"), None),
            Some(_) => return Err(invalid(&"the scheme must be http, https or unix")),
            None => (format!("{}://{}", if secure { "https" } else { "http" }, with_port(rest, provider)), None),
        };
        let mut url = Url::parse(&full).map_err(|error| invalid(&error))?;
        let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let credentials = (!url.username().is_empty())
            .then(|| format!("{}:{}", decoded(url.username()), decoded(url.password().unwrap_or_default())).into());
        let is_prefix = |segment: &&str| !["ui", "v1", ""].contains(&segment.to_ascii_lowercase().as_str());
        let prefix = url.path().split('/').skip(1).take_while(is_prefix).collect::<Vec<_>>().join("/");
        url.set_path(&prefix);
        url.set_query(None);
        url.set_fragment(None);
        url.set_username("").and(url.set_password(None)).map_err(|()| invalid(&"no host"))?;
        Ok((Self { url, socket }, credentials))
    }

    pub fn is_tls(&self) -> bool {
        self.url.scheme() == "https"
    }

    pub fn is_local(&self) -> bool {
        match self.url.host() {
            Some(Host::Ipv4(ip)) => ip.is_loopback(),
            Some(Host::Ipv6(ip)) => ip.is_loopback(),
            Some(Host::Domain(name)) => name == "localhost",
            None => false,
        }
    }

    /// Another host on this address's scheme and port. A socket has neither, and a proxy's prefix is its own.
    pub fn beside(&self, host: &str) -> Option<Self> {
        let mut url = self.url.clone();
        url.set_host(Some(&if host.contains(':') { format!("[{host}]") } else { host.to_owned() })).ok()?;
        url.set_path("");
        self.socket.is_none().then_some(Self { url, socket: None })
    }
}

pub fn default_port(provider: Provider) -> u16 {
    match provider {
        Provider::Nomad => 4646,
        Provider::Consul => 8500,
    }
}

fn with_port(schemeless: &str, provider: Provider) -> String {
    let (authority, tail) = schemeless.split_at(schemeless.find(['/', '?', '#']).unwrap_or(schemeless.len()));
    let port = default_port(provider);
    let host = authority.rsplit('@').next().unwrap_or_default();
    if authority.parse::<Ipv6Addr>().is_ok() {
        format!("[{authority}]:{port}{tail}")
    } else if host.contains(':') && !host.ends_with(']') {
        schemeless.to_owned()
    } else {
        format!("{authority}:{port}{tail}")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.socket {
            Some(path) => write!(f, "unix://{}", path.display()),
            None => f.write_str(self.url.as_str().trim_end_matches('/')),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use secrecy::ExposeSecret;

    use super::*;

    fn nomad(typed: &str) -> Result<String, String> {
        Address::parse(typed, Provider::Nomad, false).map(|(address, _)| address.to_string()).map_err(|e| e.to_string())
    }

    #[test]
    fn typed_and_pasted_forms_are_understood() {
        for (typed, meant) in [
            ("nomad.example", "http://nomad.example:4646"),
            ("nomad.example:80", "http://nomad.example"),
            (" HTTPS://Nomad.Example:4646/ \r\n", "https://nomad.example:4646"),
            ("\"10.0.0.1:4646\"", "http://10.0.0.1:4646"),
            ("https://nomad.example/ui/jobs/redis@default?region=east#top", "https://nomad.example"),
            ("nomad.example/ui/jobs/redis@default", "http://nomad.example:4646"),
            ("https://proxy.example/nomad/v1/", "https://proxy.example/nomad"),
            ("::1", "http://[::1]:4646"),
            ("[::1]", "http://[::1]:4646"),
            ("UNIX:///run/Nomad.sock", "unix:///run/Nomad.sock"),
        ] {
            assert_eq!(nomad(typed).as_deref(), Ok(meant), "{typed:?}");
        }
    }

    #[test]
    fn a_password_is_split_off_and_never_shown() {
        let (address, auth) = Address::parse("https://ops:p%40ss@host", Provider::Nomad, false).unwrap();
        assert_eq!((address.to_string().as_str(), auth.unwrap().expose_secret()), ("https://host", "ops:p@ss"));
        let error = nomad("https://ops:hunter2@host:port").unwrap_err();
        assert!(error.contains("invalid port") && !error.contains("hunter2"), "{error}");
    }

    #[test]
    fn other_schemes_are_named() {
        assert!(nomad("tcp://host:4646").unwrap_err().contains("http, https or unix"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn what_is_shown_parses_to_itself(typed in "(https?://)?[a-zA-Z0-9.:@\\[\\]/?# é-]{0,24}") {
            if let Ok(shown) = nomad(&typed) {
                prop_assert_eq!(nomad(&shown), Ok(shown));
            }
        }
    }
}
