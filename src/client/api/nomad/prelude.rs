//! What nearly every file of Nomad's endpoints is written with.

pub use std::collections::{BTreeMap, BTreeSet};
pub use std::time::Duration;

pub use serde::Deserialize;
pub use serde::de::IgnoredAny;
pub use serde_json::Value;

pub use crate::client::api::Result;
pub use crate::client::api::nomad::Region;
pub use crate::client::api::transport::request::Request;
pub use crate::client::api::wire::{List, Map, OrEmpty, Redacted, Stamp, port};
pub use crate::cluster::*;
