//! Nomad sends a log in frames, and a capture keeps it without them.

use bytes::Bytes;

use super::{Endpoint, HttpReply};
use crate::client::api::log_frames::{Tail, log_frame};
use crate::client::api::transport::body::Response;
use crate::cluster::Provider;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    Plain,
    LogFrames,
}

impl Framing {
    pub fn of(provider: Provider, endpoint: Endpoint, reply: &HttpReply) -> Self {
        let is_log = matches!(endpoint, Endpoint::AgentLog | Endpoint::PastAgentLog | Endpoint::TaskLog);
        if provider == Provider::Nomad && is_log && reply.is_success() { Self::LogFrames } else { Self::Plain }
    }

    pub fn reader(self, response: Response) -> Tail {
        match self {
            Self::Plain => Tail::plain(response),
            Self::LogFrames => Tail::framed(response),
        }
    }

    /// As the agent would send it.
    pub fn wrap(self, content: Bytes) -> Bytes {
        match self {
            Self::Plain => content,
            Self::LogFrames => log_frame(&content),
        }
    }
}
