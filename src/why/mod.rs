//! Answers "why?" from an observation: a target's health, and the chain of findings from it to the cause.

mod answer;
mod chain;
mod health;
mod incidents;
mod target;

pub use self::answer::Answer;

pub use self::health::TargetHealth;
pub use self::incidents::{Effect, Incident, incidents, rows_of};
pub use self::target::find_target;
