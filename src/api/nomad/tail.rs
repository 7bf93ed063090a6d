//! Follows task logs and agent logs. Both come as JSON frames with nothing between them.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use super::client::CLIENT_TIMEOUT;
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
const LOG_END: usize = 32 << 10;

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

fn ended(how: &str) -> Failure {
    Failure::new(FailureKind::Interrupted, format!("the log stream {how}"))
}

pub struct Tail {
    reply: Response,
    pending: Vec<u8>,
}

impl Tail {
    /// The next bytes of the log, or none after a quiet second.
    pub async fn next(&mut self) -> Result<Vec<u8>> {
        self.frame().await?.ok_or_else(|| ended("was closed"))
    }

    /// `None` at the end of the reply.
    async fn frame(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            let mut frames = serde_json::Deserializer::from_slice(&self.pending).into_iter::<WireFrame>();
            match frames.next() {
                Some(Ok(frame)) => {
                    let length = frames.byte_offset();
                    self.pending.drain(..length);
                    return BASE64_STANDARD
                        .decode(frame.data.0)
                        .map(Some)
                        .map_err(|_| ended("has a frame that cannot be read"));
                }
                // An error after the headers arrives as plain text.
                Some(Err(error)) if !error.is_eof() => {
                    let said = String::from_utf8_lossy(&self.pending[..self.pending.len().min(160)]);
                    return Err(ended(&format!("ended with: {}", said.trim())));
                }
                _ if self.pending.len() > LARGEST_FRAME => return Err(ended("has a frame past the limit of 4 MiB")),
                _ => match self.reply.chunk().await? {
                    Some(chunk) => self.pending.extend_from_slice(&chunk),
                    None => return Ok(None),
                },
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

    /// The last `LOG_END` bytes of a task's log, or a little more if it is being written.
    pub async fn log_end(&self, allocation: &str, task: &str, stream: &str) -> Result<String> {
        let request = self.get("client/fs/logs").join(allocation).with("task", task).with("type", stream);
        let request = request.with("origin", "end").with("offset", LOG_END).needs("read-logs").within(CLIENT_TIMEOUT);
        let mut tail = Tail { reply: self.transport.send(&request).await?, pending: Vec::new() };
        let mut bytes = Vec::new();
        while bytes.len() < 2 * LOG_END
            && let Some(more) = tail.frame().await?
        {
            bytes.extend(more);
        }
        // The first line is cut, and what is left of a secret in it would not be recognised.
        let cut = bytes.iter().position(|byte| *byte == b'\n').unwrap_or(bytes.len());
        Ok(String::from_utf8_lossy(&bytes[if bytes.len() < LOG_END { 0 } else { cut }..]).into_owned())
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
