//! Rules about rendered templates.

mod comparison;
mod pools;
pub mod stale;
