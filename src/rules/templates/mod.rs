//! Rules about rendered templates.

mod comparison;
pub mod failing;
mod pools;
pub mod stale;
