//! What nearly every report is written with.

pub use std::collections::BTreeMap;
pub use std::time::Duration;

pub use serde_json::{Value, json};

pub use crate::cluster::*;
pub use crate::diagnosis::observation::Observation;
pub use crate::diagnosis::why::Answer;
pub use crate::engine::EngineEvent;
pub use std::sync::Arc;
