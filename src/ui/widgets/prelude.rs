//! What nearly every widget is written with.

pub use std::sync::Arc;
pub use std::time::Duration;

pub use ratatui::Frame;
pub use ratatui::layout::Rect;
pub use ratatui::text::{Line, Span};
pub use unicode_width::UnicodeWidthStr;

pub use crate::cluster::*;
pub use crate::ui::view::{Target, View};
pub use crate::ui::widgets::cell::Cell;
pub use crate::ui::widgets::fit;
pub use crate::ui::widgets::theme::Tone;
