//! What nearly every reader and writer of history is written with.

pub use std::collections::{BTreeMap, BTreeSet, HashMap};
pub use std::fs::File;
pub use std::io::{self, BufRead, BufReader, Read};
pub use std::path::Path;
pub use std::sync::Arc;
pub use std::time::Duration;

pub use serde_json::Value;

pub use crate::client::api::captured::{Answers, Body, Endpoint, Question};
pub use crate::cluster::*;
pub use crate::config::Connection;
pub use crate::diagnosis::observation::Observation;
