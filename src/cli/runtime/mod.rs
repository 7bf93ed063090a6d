//! Wires the feeds, the engine and the recorder into a session, for the commands and the dashboard alike.

pub mod history;
pub mod playback;
mod prelude;
pub mod process;
mod remote_file;
pub mod session;
mod step_timer;

pub const FIRST_READ_TIMEOUT: std::time::Duration = crate::cluster::seconds(120);
