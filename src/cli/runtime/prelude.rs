//! What sessions and their players are written with.

pub use std::collections::BTreeMap;
pub use std::io;
pub use std::path::PathBuf;
pub use std::sync::Arc;
pub use std::time::Duration;

pub use anyhow::Result;
pub use tokio::time::Instant;

pub use crate::actions::ActionRunner;
pub use crate::cli::runtime::FIRST_READ_TIMEOUT;
pub use crate::client::api::Link;
pub use crate::client::feed::clock;
pub use crate::client::feed::site_feed::{Depth, InputSender};
pub use crate::client::input::Event;
pub use crate::cluster::*;
pub use crate::config::Settings;
pub use crate::diagnosis::observation::Observation;
pub use crate::history::recording::Recorder;
