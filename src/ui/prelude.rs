//! What nearly every view and picture is written with.

pub use std::sync::Arc;
pub use std::time::Duration;

pub use ratatui::Frame;
pub use ratatui::layout::{Position, Rect};
pub use ratatui::text::{Line, Span};

pub use crate::cluster::*;
pub use crate::diagnosis::observation::Observation;
pub use crate::ui::commands::{Command, Motion};
pub use crate::ui::handles::Handles;
pub use crate::ui::view::{Target, View};
pub use crate::ui::views::route::Route;
pub use crate::ui::views::screen::{Effect, Screen};
pub use crate::ui::widgets::cell::Cell;
pub use crate::ui::widgets::derived::Derived;
pub use crate::ui::widgets::page::Page;
pub use crate::ui::widgets::prompt::Prompt;
pub use crate::ui::widgets::rows::{Canvas, Column, Picture, Row, column};
pub use crate::ui::widgets::task::Task;
pub use crate::ui::widgets::theme::Tone;
pub use crate::ui::widgets::{fit, gauges, labelled, lines, panel, panel_columns, panel_rows, section};
