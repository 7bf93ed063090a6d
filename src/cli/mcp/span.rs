//! A length of time among a tool's arguments.

use crate::cli::prelude::*;

#[derive(Clone, Copy, serde::Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = anyhow::Error;

    fn try_from(typed: String) -> Result<Self> {
        span_argument(&typed).map(Self).map_err(anyhow::Error::msg)
    }
}
