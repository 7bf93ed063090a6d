//! Rules about Nomad's client nodes.

pub mod down;
mod losses;
