//! What the diagnosis has found, as data.

mod finding;
mod investigation;
mod past;
mod repair;
mod rule_id;
mod severity;
mod signal;
mod subject_names;
mod tuning;

pub use finding::*;
pub use investigation::*;
pub use past::*;
pub use repair::*;
pub use rule_id::*;
pub use severity::*;
pub use signal::*;
pub use subject_names::*;
pub use tuning::*;
