//! What is known: objects, the tables that hold them, their health, and what was found about them.

mod decoding;
mod failure;
mod findings;
mod ids;
mod listing;
mod logs;
mod masking;
mod object_ref;
mod objects;
mod pattern;
mod query;
mod state;
mod text;
mod time;
mod update;

pub use decoding::*;
pub use failure::*;
pub use findings::*;
pub use ids::*;
pub use listing::*;
pub use logs::*;
pub use masking::*;
pub use object_ref::*;
pub use objects::*;
pub use pattern::*;
pub use query::*;
pub use state::*;
pub use text::*;
pub use time::*;
pub use update::*;
