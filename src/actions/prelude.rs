//! What the parts that actions share are written with.

pub use std::collections::BTreeSet;
pub use std::io;
pub use std::path::Path;
pub use std::sync::Arc;
pub use std::time::Duration;

pub use serde_json::Value;

pub(crate) use crate::actions::require;
pub use crate::actions::{ActionRunner, Intent, Refusal, Result};
pub use crate::client::api::nomad::Region;
pub use crate::client::guard::Operation;
pub use crate::cluster::*;
pub use crate::diagnosis::rule::Remedy;
