//! Answers "why?" from an observation: a target's health, and the chain of findings from it to the cause.

mod answer;
mod chain;
mod gate;
mod health;
mod release;
mod rollout;
pub mod scope;
mod target;

pub use self::answer::Answer;
pub use self::chain::{ChainStep, RankedCause, causes, subject_of};
pub use self::gate::Gate;
pub use self::health::TargetHealth;
pub use self::release::Rollout;
pub use self::rollout::RolloutWatch;
pub use self::target::{find_target, readings};
