//! The chain that every change must pass: plan → confirmed → approved → permit.
//!
//! Each link can be made only from the one before. A permit exists only once its audit line is on disk, and the
//! writer takes nothing else, so an unguarded write does not compile.

mod audit;
mod plan;
mod write;

pub use audit::{Audit, Permit, Record};
pub use plan::{Approved, Confirmed, Operation, Plan, Step};
pub use write::{Body, SignatureField, UNSIGNED, Write};
