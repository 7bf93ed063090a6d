//! What the diagnosis has found, as data.

mod candidate;
mod edge;
mod finding;
mod incident;
mod investigation;
mod past;
mod repair;
mod rule_id;
mod severity;
mod signal;
mod subject_names;
mod tuning;
mod wording;

pub use candidate::*;
pub use edge::*;
pub use finding::*;
pub use incident::*;
pub use investigation::*;
pub use past::*;
pub use repair::*;
pub use rule_id::*;
pub use severity::*;
pub use signal::*;
pub use subject_names::*;
pub use tuning::*;
pub use wording::*;
