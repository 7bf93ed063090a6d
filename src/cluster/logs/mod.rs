//! What is read from the logs of tasks and agents, and from checks.

mod agent_line;
mod error_class;
mod error_line;
mod evidence;
mod log_event;
mod log_pattern;

pub use agent_line::*;
pub use error_class::*;
pub use error_line::*;
pub use evidence::*;
pub use log_event::*;
pub use log_pattern::*;
