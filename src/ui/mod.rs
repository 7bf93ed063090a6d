//! The dashboard. It draws observations and never waits for a cluster.

pub mod app;
mod commands;
pub mod handles;
mod invocation;
mod key;
pub mod keymap;
mod pictures;
mod prelude;
mod targets;
pub mod terminal;
#[cfg(test)]
mod tests;
pub mod view;
pub mod views;
mod widgets;

pub use self::app::App;
pub use self::app::header::Banner;
pub use self::terminal::appearance::Appearance;
pub use self::terminal::run;
use crate::cluster::Site;
