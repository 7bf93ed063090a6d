//! What nearly every feed is written with.

pub use std::sync::Arc;
pub use std::time::Duration;

pub use futures_util::future::join_all;
pub use tokio::sync::watch;
pub use tokio::task::JoinSet;
pub use tokio::time::{Instant, sleep, timeout};

pub use crate::client::api::nomad::Region;
pub use crate::client::api::{Result, Transport};
pub use crate::client::feed::backoff::Backoff;
pub use crate::client::feed::site_feed::Feed;
pub use crate::cluster::*;
