//! A view that has a name.

use super::screen::Screen;
use crate::ui::handles::Handles;

pub struct Route {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// For the help.
    pub about: &'static str,
    pub open: fn(&Handles) -> Box<dyn Screen>,
}
