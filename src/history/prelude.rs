//! What nearly every reader and writer of history is written with.

pub use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
pub use std::fs::File;
pub use std::io::{self, BufRead, BufReader, Read, Write};
pub use std::path::{Path, PathBuf};
pub use std::sync::{Arc, LazyLock, Mutex, PoisonError};
pub use std::time::Duration;

pub use bytes::Bytes;
pub use regex::Regex;
pub use serde_json::Value;
pub use serde_json::value::RawValue;

pub use crate::client::api::captured::{Answers, Body, Endpoint, Question};
pub use crate::cluster::*;
pub use crate::config::Connection;
pub use crate::diagnosis::observation::Observation;
