//! What an API answered, kept so that the same client code can ask it again with no cluster.

mod framing;
mod playback;
mod question;
mod tap;

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;

pub use self::playback::Playback;
pub use self::question::{Endpoint, Question};
pub use self::tap::Tap;
use super::Result;
use crate::cluster::Failure;

/// Those of one cluster's Nomad or Consul.
#[derive(Clone, Default)]
pub struct Answers {
    pub by_question: BTreeMap<Question, Vec<Answer>>,
    /// In DER, by the address of the agent that showed it.
    pub certificates: BTreeMap<String, Bytes>,
}

#[derive(Clone)]
pub struct Answer {
    /// When it was asked for, from the start of the capture. A blocking query counts as asked when it returned.
    pub at: Duration,
    pub took: Duration,
    /// An error status is a reply. A failure is the lack of one.
    pub outcome: Result<HttpReply>,
}

#[derive(Clone)]
pub struct HttpReply {
    pub status: u16,
    /// With names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Body,
}

/// A log is kept as text, without the frames in which Nomad sends it.
#[derive(Clone, PartialEq)]
pub enum Body {
    Whole(Bytes),
    Stream(Stream),
}

#[derive(Clone, Default, PartialEq)]
pub struct Stream {
    /// Each with the time at which it came, and without its line feed.
    pub lines: Vec<(Duration, String)>,
    /// When it broke or was closed. `None` if it outlasted the capture.
    pub end: Option<(Duration, Failure)>,
}

impl Answers {
    /// Whether each list of allocations is there with its task states. That of a large region is not.
    pub fn has_task_states(&self) -> bool {
        let lists = || self.by_question.keys().filter(|question| question.path == "/v1/allocations");
        let in_full =
            |list: &Question| Question { extent: [("resources".into(), "true".into())].into(), ..list.clone() };
        lists().all(|list| lists().any(|other| other.covers(&in_full(list))))
    }

    /// Returns the answer's position among those to its question.
    pub fn add(&mut self, question: Question, answer: Answer) -> usize {
        let answers = self.by_question.entry(question).or_default();
        answers.push(answer);
        answers.len() - 1
    }
}

impl HttpReply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    fn index(&self) -> Option<u64> {
        self.headers.get("x-nomad-index").or(self.headers.get("x-consul-index"))?.parse().ok()
    }
}
