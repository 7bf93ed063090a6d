//! What nearly every command is written with.

pub use std::io::{self, IsTerminal};
pub use std::path::PathBuf;
pub use std::sync::Arc;
pub use std::time::Duration;

pub use anyhow::{Context, Result, bail, ensure};

pub use crate::actions::ActionRunner;
pub use crate::cli::output::{Format, print};
pub use crate::cli::runtime::history::Lookback;
pub use crate::cli::runtime::process::{remark, termination};
pub use crate::cli::runtime::session::Session;
pub use crate::client::feed::site_feed::Depth;
pub use crate::cluster::*;
pub use crate::config::{Environment, Flags, Settings};
pub use crate::diagnosis::observation::Observation;
pub use crate::diagnosis::why::scope::TargetRef;
pub use crate::diagnosis::why::{Answer, find_target};
pub use crate::history::recording::{Destination, Recorder};
