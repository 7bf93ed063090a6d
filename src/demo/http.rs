//! What the demo's HTTP handlers share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use crate::demo::world::World;

pub type Parameters = HashMap<String, String>;

#[derive(Clone)]
pub struct Shared(pub Arc<Mutex<World>>);

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The parts of a path after `/v1/`, decoded.
pub fn segments(path: &str) -> Vec<String> {
    let parts = path.trim_start_matches("/v1").split('/').skip(1);
    parts.map(|part| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned()).collect()
}

pub fn refusal(status: StatusCode, text: &str) -> Response {
    (status, text.to_owned()).into_response()
}
