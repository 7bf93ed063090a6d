//! What nearly every action is written with.

pub use std::collections::BTreeMap;
pub use std::path::PathBuf;

pub use async_trait::async_trait;
pub use serde_json::json;

pub use crate::actions::allocations::{read_allocation, read_running, starts, title};
pub use crate::actions::definition::{ActCommand, CommandLine, Definition};
pub use crate::actions::finder::Finder;
pub use crate::actions::health::HealthGate;
pub use crate::actions::intent::{Action, Choices, Input, Permission, Withheld};
pub use crate::actions::jobs::{current_spec, deploy, job_argument};
pub use crate::actions::menu::Menu;
pub use crate::actions::nodes::{read_node, verified_by_node};
pub use crate::actions::planned_step::{PlannedStep, Progress};
pub use crate::actions::prelude::*;
pub use crate::client::api::writes;
pub use crate::client::guard::Write;
pub use crate::diagnosis::placement::prediction::Change;
