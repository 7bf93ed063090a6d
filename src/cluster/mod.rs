//! What is known: objects, the tables that hold them, their health, and what was found about them.

mod decoding;
mod failure;
mod findings;
mod ids;
mod interest;
mod journal;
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

pub use self::{
    decoding::*, failure::*, findings::*, ids::*, interest::*, journal::*, listing::*, logs::*, masking::*,
    object_ref::*, objects::*, pattern::*, query::*, state::*, text::*, time::*, update::*,
};
