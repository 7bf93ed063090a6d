//! What nearly every part of the engine is written with.

pub use std::collections::{BTreeMap, BTreeSet, HashMap};
pub use std::sync::Arc;
pub use std::time::Duration;

pub use crate::cluster::*;
pub use crate::diagnosis::context::Context;
pub use crate::diagnosis::rules;
