//! Recordings, captures, debug bundles and the logs of agents.

pub mod capture;
pub mod import;
pub mod recording;
