//! Templates and their rendered files, reduced to endpoints. Neither text is kept: both may hold secrets.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::cluster::{Health, Provider, Text, endpoint};

/// A template that reads at least one service.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact about the text")]
pub struct Template {
    pub task: Text,
    /// Within the allocation's directory.
    pub path: Text,
    /// Of the text. Only allocations with the same text are compared.
    pub digest: Text,
    pub queries: Vec<TemplateQuery>,
    /// Endpoints that the text itself spells out.
    pub literals: Endpoints,
    /// It also reads services whose names only the client knows.
    pub has_computed_queries: bool,
    /// What it prints may depend on which allocation renders it.
    pub selective: bool,
    /// The job's `render_templates`: a restart of the task renders it anew.
    pub renders_on_restart: bool,
    /// Why it cannot be judged at all.
    pub opaque: Option<Text>,
    /// How long a change rests before it is rendered, and how long at most while changes keep coming.
    pub wait: (Duration, Duration),
    /// It also reads keys, variables or secrets, which may hold any endpoint.
    pub reads_other_data: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TemplateQuery {
    pub provider: Provider,
    pub name: Text,
    pub tag: Option<Text>,
    /// A datacenter or region other than the allocation's own.
    pub site: Option<Text>,
    /// Empty for any.
    pub health: Vec<Health>,
    /// Each allocation gets only some of the instances.
    pub chooses: bool,
    pub lists: Lists,
    pub prints: Prints,
}

/// How many of a query's instances the template's text plainly prints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lists {
    /// That depends on a condition or a filter, so only other allocations' files can tell.
    #[default]
    Unknown,
    AtLeastOne,
    All,
}

/// What a template prints of each instance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Prints {
    #[default]
    Endpoint,
    HostThenPort,
    PortThenHost,
    /// With the port that the text puts behind it, if any.
    Host(Option<u16>),
    /// Behind this host.
    Port(Text),
}

impl Prints {
    /// What `endpoints_in` finds in a file that has the instance. A name is recognised only with a port behind it.
    pub fn of(&self, host: &str, port: u16) -> Option<Text> {
        let ip = || host.parse::<IpAddr>().ok();
        Some(match self {
            Self::Endpoint => fingerprint(host, port),
            Self::Host(Some(own)) => fingerprint(host, *own),
            Self::Port(own) => fingerprint(own, port),
            Self::Host(None) => apart(&ip()?.to_string()),
            Self::HostThenPort => apart(&format!("{} {port}", ip()?)),
            Self::PortThenHost => apart(&format!("{port} {}", ip()?)),
        })
    }
}

const APART: char = '~';
/// So many numbers on each side of an address may be its port.
const NUMBERS_BESIDE: usize = 3;

/// A hash, since a number beside an address may be anything.
fn apart(parts: &str) -> Text {
    format!("{APART}{}", digest(parts.as_bytes())).into()
}

/// Whether it is a guess at what belongs together, as opposed to a `host:port` in the text.
pub fn is_apart(endpoint: &str) -> bool {
    endpoint.starts_with(APART)
}

/// As `fingerprint` writes them.
pub type Endpoints = BTreeSet<Text>;

/// An address is kept as it is. A name is kept as a hash, since `user:1234` looks just like one.
pub fn fingerprint(host: &str, port: u16) -> Text {
    match host.parse::<IpAddr>() {
        Ok(ip) => endpoint(&ip.to_string(), port).into(),
        Err(_) => format!("#{}", digest(endpoint(&host.trim_end_matches('.').to_lowercase(), port).as_bytes())).into(),
    }
}

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}

/// Every `host:port` in a text, and every address with no port, alone and with each number near it.
pub fn endpoints_in(text: &str) -> Endpoints {
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || ".:-_[]".contains(c)));
    let (mut found, mut numbers, mut last) = (Endpoints::new(), Vec::new(), None);
    for word in words.filter(|word| !word.is_empty()) {
        let bare = word.trim_matches([':', '-', '_', '[', ']', '.']);
        if let Ok(ip) = word.parse::<IpAddr>().or(bare.parse()) {
            found.insert(apart(&ip.to_string()));
            found.extend(numbers.iter().rev().take(NUMBERS_BESIDE).map(|port| apart(&format!("{port} {ip}"))));
            (numbers, last) = (Vec::new(), Some(ip));
        } else if let Ok(port) = bare.parse::<u16>() {
            found.extend(last.filter(|_| numbers.len() < NUMBERS_BESIDE).map(|ip| apart(&format!("{ip} {port}"))));
            numbers.push(port);
        }
        found.extend(endpoint_in(word));
    }
    found
}

fn endpoint_in(word: &str) -> Option<Text> {
    let word = word.trim_end_matches(|c: char| !c.is_ascii_digit());
    let (host, port) = word.rsplit_once(':')?;
    let port = port.parse().ok()?;
    let host = host.rsplit('[').next()?.trim_end_matches(']');
    // In `server:10.0.0.1:80` the host has a key in front of it.
    let host = if host.parse::<IpAddr>().is_ok() { host } else { host.rsplit(':').next()?.trim_start_matches('-') };
    (host.parse::<IpAddr>().is_ok() || host.contains(|c: char| c.is_ascii_alphabetic()))
        .then(|| fingerprint(host, port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_and_names_are_found_in_any_syntax() {
        let text = "server 10.0.0.1:80; [\"10.0.0.2:80\",[10.0.0.3:80]] key:10.0.0.4:80. http://DB-1.example:5432/x \
                    [fd00:0::1]:80 fd00::2:80 at 12:30 port: 80 big:99999";
        let hosts = ["10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.4", "fd00::1", "fd00::2"];
        let expected = hosts.map(|host| fingerprint(host, 80)).into_iter().chain([fingerprint("db-1.example", 5432)]);
        assert_eq!(
            endpoints_in(text).into_iter().filter(|each| !is_apart(each)).collect::<Endpoints>(),
            expected.collect()
        );
    }

    #[test]
    fn what_may_be_a_password_is_not_kept() {
        assert!(!format!("{:?}", endpoints_in("postgres://admin:4711@host")).contains("4711"));
    }
}
