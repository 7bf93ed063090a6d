//! Recordings, captures, debug bundles and the logs of agents.

pub mod capture;
pub mod import;
mod prelude;
pub mod recording;
