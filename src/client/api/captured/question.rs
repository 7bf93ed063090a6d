//! A request as a capture files it, and which answers can stand in for another request.

use std::collections::BTreeMap;

use crate::client::api::transport::request::Request;

/// They say which server answers, when, or in which order, and not what the answer is about.
const IGNORED: [&str; 9] =
    ["stale", "consistent", "index", "wait", "topic", "reverse", "offset", "log_level", "loglevel"];
/// An answer without one of these holds all that an answer with it does.
const NARROWING: [&str; 3] = ["filter", "per_page", "task_states"];
/// An answer with one of these holds all that an answer without it does.
const WIDENING: [&str; 2] = ["resources", "all"];

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Question {
    /// Such as `/v1/job/web`.
    pub path: String,
    /// The address of an agent that was asked in place of the entry point.
    pub agent: Option<String>,
    /// The parameters that say what it is about, such as the region.
    pub scope: BTreeMap<String, String>,
    /// Those that say how much of it is wanted.
    pub extent: BTreeMap<String, String>,
}

/// The endpoints whose answers are more than one JSON document.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Endpoint {
    EventStream,
    AgentLog,
    PastAgentLog,
    TaskLog,
    File,
    Other,
}

impl Question {
    pub fn new(path: String, agent: Option<String>, query: impl IntoIterator<Item = (String, String)>) -> Self {
        let is_needless = |name: &str, value: &str| {
            IGNORED.contains(&name)
                || (name, value) == ("origin", "end")
                || (WIDENING.contains(&name) && value == "false")
        };
        let (extent, scope) = query
            .into_iter()
            .filter(|(name, value)| !is_needless(name, value))
            .partition(|(name, _)| NARROWING.contains(&name.as_str()) || WIDENING.contains(&name.as_str()));
        Self { path, agent, scope, extent }
    }

    pub fn of(request: &Request, agent: Option<String>) -> Self {
        let query = request.query.iter().map(|(name, value)| ((*name).to_owned(), value.clone()));
        Self::new(format!("/{}", request.path.join("/")), agent, query)
    }

    pub fn endpoint(&self) -> Endpoint {
        match self.path.as_str() {
            "/v1/event/stream" => Endpoint::EventStream,
            "/v1/agent/monitor" => Endpoint::AgentLog,
            "/v1/agent/monitor/export" => Endpoint::PastAgentLog,
            path if path.starts_with("/v1/client/fs/logs/") => Endpoint::TaskLog,
            path if path.starts_with("/v1/client/fs/cat/") => Endpoint::File,
            _ => Endpoint::Other,
        }
    }

    pub(super) fn is_about_the_same_as(&self, other: &Self) -> bool {
        (&self.path, &self.agent, &self.scope) == (&other.path, &other.agent, &other.scope)
    }

    /// Whether an answer to it holds all that `wanted` asks for.
    pub(super) fn covers(&self, wanted: &Self) -> bool {
        let is_within = |names: &[&str], lesser: &Self, greater: &Self| {
            let mut given = lesser.extent.iter().filter(|(name, _)| names.contains(&name.as_str()));
            given.all(|(name, value)| greater.extent.get(name) == Some(value))
        };
        self.is_about_the_same_as(wanted) && is_within(&NARROWING, self, wanted) && is_within(&WIDENING, wanted, self)
    }
}

impl Endpoint {
    pub(super) fn is_stream(self) -> bool {
        matches!(self, Self::EventStream | Self::AgentLog)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allocations(query: &str) -> Question {
        Question::new("/v1/allocations".into(), None, url::form_urlencoded::parse(query.as_bytes()).into_owned())
    }

    #[test]
    fn an_answer_stands_in_only_for_a_question_that_asks_no_more() {
        let cases = [
            ("region=eu&resources=true&stale", "region=eu&task_states=false&per_page=1&index=7", true),
            ("region=eu", "region=eu&resources=false", true),
            ("region=eu&per_page=1", "region=eu", false),
            ("region=eu&filter=a", "region=eu&filter=b", false),
            ("region=eu&task_states=false", "region=eu", false),
            ("region=eu", "region=eu&resources=true", false),
            ("region=eu", "region=us", false),
            ("region=eu", "region=eu&unforeseen=1", false),
        ];
        for (stored, wanted, covers) in cases {
            assert_eq!(allocations(stored).covers(&allocations(wanted)), covers, "{stored} for {wanted}");
        }
    }
}
