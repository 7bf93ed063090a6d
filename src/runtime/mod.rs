//! Wires the feeds, the engine and the recorder into a session, for the commands and the dashboard alike.

pub mod process;
pub mod session;
