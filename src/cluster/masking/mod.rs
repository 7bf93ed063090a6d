//! Keeps secrets out of what is quoted.

mod quote;
mod redaction;
mod secrecy;

pub use self::{quote::*, redaction::*, secrecy::*};
