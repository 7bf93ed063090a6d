//! What the endpoints that are not only Nomad's are written with.

pub use std::sync::{Arc, LazyLock};
pub use std::time::Duration;

pub use base64::prelude::BASE64_STANDARD;
pub use regex::Regex;
pub use serde::Deserialize;
pub use serde_json::{Value, json};
pub use tokio::time::Instant;

pub use crate::client::api::consul::Datacenter;
pub use crate::client::api::transport::body::Response;
pub use crate::client::api::transport::request::Request;
pub use crate::client::api::transport::route::Route;
pub use crate::client::api::wire::{List, OrEmpty, Stamp};
pub use crate::client::api::{Result, Transport};
pub use crate::cluster::*;
