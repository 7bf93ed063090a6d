//! A request that changes a cluster, as plain data that can be shown, compared and logged.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::cluster::{MASK, Text, is_secret_value, redact};

#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub method: &'static str,
    /// After `/v1/`.
    pub path: Vec<Text>,
    pub query: Vec<(&'static str, Text)>,
    pub body: Body,
    /// The URL of the agent to send it to, if not the entry point.
    pub agent: Option<Text>,
    pub time_limit: Duration,
    pub signed_in: Option<SignatureField>,
}

/// A field of Nomad's or Consul's own, which their UI and CLI show. It gets who and why once those are known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SignatureField {
    /// As a JSON pointer into the body.
    Body(&'static str),
    Query(&'static str),
}

/// Stands in a plan for what the field will hold.
pub const UNSIGNED: &str = "<who and why>";

impl Write {
    pub(super) fn sign(&mut self, who: &str, why: &str) {
        let signature = format!("{who} with nomadscope: {why}");
        match (self.signed_in, &mut self.body) {
            (Some(SignatureField::Body(pointer)), Body::Json(body)) => {
                if let Some(field) = body.pointer_mut(pointer) {
                    *field = signature.into();
                }
            }
            (Some(SignatureField::Query(name)), _) => {
                self.query.retain(|(own, _)| *own != name);
                self.query.push((name, signature.into()));
            }
            _ => {}
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    None,
    Json(serde_json::Value),
    /// It holds secrets, as a whole job or a variable does, so these words are shown and logged in its place.
    Withheld(serde_json::Value, Text),
    /// Sent only if it still has this SHA-256.
    File(PathBuf, String),
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/v1", self.method, self.agent.as_deref().unwrap_or_default())?;
        for segment in &self.path {
            write!(f, "/{segment}")?;
        }
        for (position, (name, value)) in self.query.iter().enumerate() {
            write!(f, "{}{name}={value}", if position == 0 { '?' } else { '&' })?;
        }
        match &self.body {
            Body::None => Ok(()),
            // What is dispatched may be secret, and this text goes to the screen and the audit log.
            Body::Json(value) if value.get("Meta").is_some() => {
                let mut shown = value.clone();
                if let Some(payload) = shown.get_mut("Payload") {
                    *payload = MASK.into();
                }
                for (name, value) in shown["Meta"].as_object_mut().into_iter().flatten() {
                    if value.as_str().is_some_and(|text| is_secret_value(name, text)) {
                        *value = MASK.into();
                    }
                }
                write!(f, " {}", redact(&shown.to_string()))
            }
            Body::Json(value) => write!(f, " {value}"),
            Body::Withheld(_, shown) => write!(f, " < {shown}"),
            Body::File(path, _) => write!(f, " < {}", path.display()),
        }
    }
}
