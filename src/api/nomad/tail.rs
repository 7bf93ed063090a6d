//! Follows task logs and agent logs. Both come as JSON frames with nothing between them.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use crate::api::Result;
use crate::api::nomad::Region;
use crate::api::transport::body::Response;
use crate::api::transport::request::Request;
use crate::api::wire::OrEmpty;
use crate::model::{Failure, FailureKind, Text, seconds};

/// An empty frame comes every second.
const SILENCE: Duration = seconds(15);
/// Nomad's own frames hold at most 64 KiB.
const LARGEST_FRAME: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogSource {
    Task {
        allocation: Text,
        task: Text,
        stream: &'static str,
    },
    /// By its name without the region.
    Server {
        name: Text,
        level: &'static str,
    },
    Client {
        node: Text,
        level: &'static str,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireFrame {
    data: OrEmpty<String>,
}

pub struct Tail {
    reply: Response,
    pending: Vec<u8>,
}

impl Tail {
    /// The next bytes of the log, or none after a quiet second.
    pub async fn next(&mut self) -> Result<Vec<u8>> {
        let ended = |how: &str| Failure::new(FailureKind::Interrupted, format!("the log stream {how}"));
        loop {
            let mut frames = serde_json::Deserializer::from_slice(&self.pending).into_iter::<WireFrame>();
            match frames.next() {
                Some(Ok(frame)) => {
                    let length = frames.byte_offset();
                    self.pending.drain(..length);
                    return BASE64_STANDARD.decode(frame.data.0).map_err(|_| ended("has a frame that cannot be read"));
                }
                // An error after the headers arrives as plain text.
                Some(Err(error)) if !error.is_eof() => {
                    let said = String::from_utf8_lossy(&self.pending[..self.pending.len().min(160)]);
                    return Err(ended(&format!("ended with: {}", said.trim())));
                }
                _ if self.pending.len() > LARGEST_FRAME => return Err(ended("has a frame past the limit of 4 MiB")),
                _ => self.pending.extend_from_slice(&self.reply.chunk().await?.ok_or_else(|| ended("was closed"))?),
            }
        }
    }
}

impl Region {
    /// A task's log begins `backlog` bytes before its end. An agent's has no history.
    pub async fn tail(&self, source: &LogSource, backlog: usize) -> Result<Tail> {
        let monitor = |level| self.get("agent/monitor").with("log_level", level).needs("agent:read");
        let request = match source {
            LogSource::Task { allocation, task, stream } => {
                let request = self.get("client/fs/logs").join(allocation).with("task", task).with("type", stream);
                request.with("follow", true).with("origin", "end").with("offset", backlog).needs("read-logs")
            }
            // With the region alone, Nomad silently sends the log of the agent that was asked.
            LogSource::Server { name, level } => monitor(level).with("server_id", format!("{name}.{}", self.name)),
            LogSource::Client { node, level } => monitor(level).with("node_id", node),
        };
        let request = request.within(SILENCE);
        let reply = match self.transport.send(&request).await {
            Err(failure) if failure.message.contains("Unknown node") => self.at_own_server(&request).await?,
            reply => reply?,
        };
        Ok(Tail { reply: reply.endless(SILENCE), pending: Vec::new() })
    }

    /// Nomad looks a client up in the region of the server that was asked, whatever region the request names.
    async fn at_own_server(&self, request: &Request) -> Result<Response> {
        for server in self.transport.servers_of(&self.name) {
            if let Ok((route, _)) = self.transport.server(&self.name, &server).await {
                return self.transport.send_to(&route, request, &[]).await;
            }
        }
        let why = format!(
            "Nomad passes a client's log on only within its region, and no server of {} can be asked directly",
            self.name
        );
        Err(Failure::new(FailureKind::Setup, why))
    }
}
