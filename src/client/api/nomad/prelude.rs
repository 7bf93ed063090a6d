//! What nearly every file of Nomad's endpoints is written with.

pub use std::time::Duration;

pub use serde::Deserialize;
pub use serde_json::Value;

pub use crate::client::api::Result;
pub use crate::client::api::nomad::Region;
pub use crate::client::api::transport::request::Request;
pub use crate::client::api::wire::{List, Map, OrEmpty, Redacted, Stamp};
pub use crate::cluster::*;
