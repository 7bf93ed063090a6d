//! Lenient building blocks for wire types.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer};

use crate::cluster::{Text, Time, from_text};

/// Go writes `null` for an empty list or map, and for a struct that is not there.
#[derive(Clone, Debug, Default)]
pub struct OrEmpty<T>(pub T);

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for OrEmpty<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Option::deserialize(deserializer)?.unwrap_or_default()))
    }
}

pub type List<T> = OrEmpty<Vec<T>>;
pub type Map<T> = OrEmpty<BTreeMap<Text, T>>;

impl<T> List<T> {
    pub fn convert<U: From<T>, C: FromIterator<U>>(self) -> C {
        self.0.into_iter().map(U::from).collect()
    }
}

/// An RFC 3339 time, or `None` for Go's zero time and for anything unreadable.
#[derive(Debug, Default)]
pub struct Stamp(pub Option<Time>);

impl<'de> Deserialize<'de> for Stamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, |raw| Self(Time::parse(raw)))
    }
}

/// For a field that is different in every row.
pub fn unique<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
    from_text(deserializer, Text::unshared)
}

/// For a field that is one of the enums of `Word`.
pub fn word<'de, D: Deserializer<'de>, W: for<'a> From<&'a str>>(deserializer: D) -> Result<W, D::Error> {
    from_text(deserializer, |raw| W::from(raw))
}

/// Free text that a job's author, a driver or a task wrote, with its secrets masked.
#[derive(Debug, Default)]
pub struct Redacted(pub Text);

impl<'de> Deserialize<'de> for Redacted {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Text::deserialize(deserializer)?.redacted()))
    }
}

/// A port outside the valid range is as unusable as port 0.
pub fn port(number: i64) -> u16 {
    number.try_into().unwrap_or(0)
}

/// Sorted, and with their secrets masked.
pub fn tags(raw: &[Text]) -> Arc<[Text]> {
    let mut tags: Vec<Text> = raw.iter().cloned().map(Text::redacted).collect();
    tags.sort();
    tags.into()
}

/// A Connect proxy, as a job declares it and as Consul lists it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Proxy {
    upstreams: List<Upstream>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Upstream {
    destination_name: Text,
    destination_peer: Text,
    datacenter: Text,
}

impl Proxy {
    pub fn local_upstreams(&self) -> impl Iterator<Item = Text> {
        let local =
            self.upstreams.0.iter().filter(|each| each.datacenter.is_empty() && each.destination_peer.is_empty());
        local.map(|each| each.destination_name.clone())
    }
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the cast saturates, as is wanted")]
pub fn whole(amount: f64) -> u64 {
    amount.round() as u64
}
