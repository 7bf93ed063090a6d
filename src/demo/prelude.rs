//! What the demo's endpoints are written with.

pub use std::time::Duration;

pub use axum::Json;
pub use axum::extract::State;
pub use axum::http::StatusCode;
pub use axum::response::{IntoResponse, Response};
pub use serde_json::{Value, json};

pub use crate::demo::http::{Parameters, Shared, refusal};
pub use crate::demo::world::{Allocation, Job, Node, Region, SECOND, World, now};
