//! A request, before it is tied to an address.

use std::fmt;
use std::time::Duration;

use crate::cluster::seconds;

/// Long enough for an election, during which servers hold requests for a second or two.
const TIMEOUT: Duration = seconds(4);

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Request {
    pub method: reqwest::Method,
    pub path: Vec<String>,
    pub query: Vec<(&'static str, String)>,
    pub body: bytes::Bytes,
    /// For the headers, and then for each part of the body.
    pub time_limit: Duration,
    /// Large enough that compression pays on a real network.
    pub bulky: bool,
    /// Sent without the token and the password.
    pub anonymous: bool,
    /// Asks to turn the connection into a WebSocket.
    pub upgrades: bool,
    /// It says who leads, or how long it takes is a measurement, so it waits for no other request.
    pub is_out_of_turn: bool,
    /// The capability to name if the request is denied.
    pub needs: &'static str,
}

impl Request {
    /// `fixed` is split at its slashes; use `join` for anything that a cluster or a user named.
    pub fn get(fixed: &str) -> Self {
        Self {
            method: reqwest::Method::GET,
            path: Vec::new(),
            query: Vec::new(),
            body: bytes::Bytes::new(),
            time_limit: TIMEOUT,
            bulky: false,
            anonymous: false,
            upgrades: false,
            is_out_of_turn: false,
            needs: "",
        }
        .then(&format!("v1/{fixed}"))
    }

    pub fn join(mut self, segment: &str) -> Self {
        self.path.push(segment.to_owned());
        self
    }

    pub fn then(mut self, fixed: &str) -> Self {
        self.path.extend(fixed.split('/').map(str::to_owned));
        self
    }

    pub fn with(mut self, name: &'static str, value: impl fmt::Display) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    /// Any server may answer from its own state, so this works with no leader and spares the one there is.
    pub fn stale(self) -> Self {
        self.with("stale", "")
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(own, _)| *own == name).map(|(_, value)| value.as_str())
    }

    /// The index that a blocking query waits to see passed, or from which a stream resumes.
    pub fn blocks_after(&self) -> Option<u64> {
        self.parameter("index")?.parse().ok().filter(|index| *index > 0)
    }

    pub fn needs(self, needs: &'static str) -> Self {
        Self { needs, ..self }
    }

    pub fn within(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    pub fn bulky(self) -> Self {
        Self { bulky: true, time_limit: self.time_limit.max(seconds(30)), ..self }
    }

    /// For a question that has to be a POST. Changes go through the `Writer`.
    pub fn posting(self, body: &serde_json::Value) -> Self {
        Self { method: reqwest::Method::POST, body: body.to_string().into(), ..self }
    }

    pub fn out_of_turn(self) -> Self {
        Self { is_out_of_turn: true, ..self }
    }

    pub fn anonymous(self) -> Self {
        Self { anonymous: true, ..self }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} /{}", self.method, self.path.join("/"))
    }
}
