//! One task for each source. Each retries by itself, so a dead region delays no other.

mod backoff;
mod catalog;
pub mod clock;
mod discovery;
mod lag;
mod leadership;
mod prelude;
pub mod queries;
mod raft_index;
mod servers;
pub mod site_feed;
mod stream;
mod tables;

pub use self::clock::now;
pub use self::discovery::{discover, watch_cluster};
