//! What a recording holds, whichever format it is stored in.

use super::conclusions::Concluded;
use crate::client::input::Input;
use crate::cluster::Time;
use crate::engine::Setup;

pub enum Entry {
    /// A point from which the recording can be played. A seamless one only repeats the state that the entries before it
    /// lead to, so a reader that has missed nothing skips it.
    Keyframe {
        setup: Setup,
        seamless: bool,
    },
    Input(Input),
    /// The engine ran its rules at this time.
    Step(Time),
    Concluded(Concluded),
}
