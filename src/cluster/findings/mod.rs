//! What the diagnosis has found, as data.

mod signal;
mod finding;
mod investigation;
mod past;
mod repair;
mod rule_id;
mod severity;
mod subject_names;
mod tuning;

pub use signal::*;
pub use finding::*;
pub use investigation::*;
pub use past::*;
pub use repair::*;
pub use rule_id::*;
pub use severity::*;
pub use subject_names::*;
pub use tuning::*;
