//! What nearly every action is written with.

pub use std::path::PathBuf;
pub use std::sync::Arc;

pub use async_trait::async_trait;
pub use serde_json::{Value, json};

pub use crate::actions::allocations::title;
pub use crate::actions::definition::{ActCommand, CommandLine, Definition};
pub use crate::actions::finder::Finder;
pub use crate::actions::intent::{Action, Intent, Permission};
pub use crate::actions::jobs::{current_spec, deploy, job_argument};
pub use crate::actions::menu::Menu;
pub use crate::actions::nodes::read_node;
pub use crate::actions::planned_step::{PlannedStep, Progress};
pub(crate) use crate::actions::require;
pub use crate::actions::{ActionRunner, Refusal, Result};
pub use crate::client::api::writes;
pub use crate::client::guard::Write;
pub use crate::cluster::*;
pub use crate::diagnosis::placement::prediction::Change;
pub use crate::diagnosis::rule::Remedy;
