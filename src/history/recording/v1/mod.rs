//! The types as they are stored, one JSON value a line. Format 2 changed only the header of a chunk, and 3 added `incidents`
//! and `rows`.
//!
//! Users have files in this format, so no name here may change. A field may be added if it has a default. Anything
//! else needs a new version beside this one, which then only reads.

mod conclusions;
mod convert;
mod diagnosis;
mod incidents;
mod input;
mod keyframe;
mod objects;
mod past;
mod replies;
pub mod rows;

use serde::{Deserialize, Serialize};

use self::convert::Stores;
use super::entry::Entry;
use crate::cluster::Time;

#[derive(Serialize, Deserialize)]
pub enum Line {
    Opening { setup: keyframe::Setup, seamless: bool },
    Input(input::Input),
    Step(Time),
    Concluded(conclusions::Concluded),
}

impl Line {
    /// `None` for an input that the format does not hold.
    pub fn store(entry: Entry) -> Option<Self> {
        Some(match entry {
            Entry::Keyframe { setup, seamless } => Self::Opening { setup: Stores::store(setup), seamless },
            Entry::Input(input) => Self::Input(input::Input::store(input)?),
            Entry::Step(time) => Self::Step(time),
            Entry::Concluded(concluded) => Self::Concluded(Stores::store(concluded)),
        })
    }

    /// `None` for the reply of a resource that only a later release knows.
    pub fn load(self) -> Option<Entry> {
        Some(match self {
            Self::Opening { setup, seamless } => Entry::Keyframe { setup: setup.load(), seamless },
            Self::Input(input) => Entry::Input(input.load()?),
            Self::Step(time) => Entry::Step(time),
            Self::Concluded(concluded) => Entry::Concluded(concluded.load()),
        })
    }
}
