//! What is read from the logs of tasks and agents, and from checks.

mod agent_line;
mod entries;
mod error_class;
mod error_line;
mod evidence;
mod known_message;
mod log_event;
mod log_pattern;
mod shape;
mod task_log;

pub use self::{
    agent_line::*, entries::*, error_class::*, error_line::*, evidence::*, known_message::*, log_event::*,
    log_pattern::*, shape::*, task_log::*,
};
