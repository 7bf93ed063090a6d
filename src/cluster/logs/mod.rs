//! What is read from the logs of tasks and agents, and from checks.

mod agent_line;
mod error_class;
mod error_line;
mod evidence;
mod log_event;
mod log_pattern;

pub use self::{agent_line::*, error_class::*, error_line::*, evidence::*, log_event::*, log_pattern::*};
