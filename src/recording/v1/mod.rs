//! Format 1: the types as they are stored, one JSON value a line.
//!
//! Users have files in this format, so no name here may change. A field may be added if it has a default. Anything
//! else needs a new version beside this one, which then only reads.

mod convert;
mod input;
mod keyframe;
mod objects;

use serde::{Deserialize, Serialize};

use self::convert::Stores;
use super::entry::Entry;
use crate::model::Time;

#[derive(Serialize, Deserialize)]
pub enum Line {
    Opening { setup: keyframe::Setup, seamless: bool },
    Input(input::Input),
    Step(Time),
}

impl Line {
    pub fn store(entry: Entry) -> Self {
        match entry {
            Entry::Keyframe { setup, seamless } => Self::Opening { setup: Stores::store(setup), seamless },
            Entry::Input(input) => Self::Input(Stores::store(input)),
            Entry::Step(time) => Self::Step(time),
        }
    }

    pub fn load(self) -> Entry {
        match self {
            Self::Opening { setup, seamless } => Entry::Keyframe { setup: setup.load(), seamless },
            Self::Input(input) => Entry::Input(input.load()),
            Self::Step(time) => Entry::Step(time),
        }
    }
}
