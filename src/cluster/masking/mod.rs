//! Keeps secrets out of what is quoted.

mod quote;
mod redaction;
mod secrecy;

pub use quote::*;
pub use redaction::*;
pub use secrecy::*;
