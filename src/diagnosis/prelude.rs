//! What nearly every rule and every part of the diagnosis is written with.

pub use std::cmp::Reverse;
pub use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
pub use std::ops::RangeInclusive;
pub use std::sync::Arc;
pub use std::time::Duration;

pub use crate::client::resources::Resource;
pub use crate::cluster::*;
pub use crate::diagnosis::context::{Context, allocation_command};
pub use crate::diagnosis::rule::{BOTH, Check, Cost, Investigates, Remedy, Rule};
pub use crate::diagnosis::verdict::Verdict;
