//! Follows task logs and agent logs.

use super::client::CLIENT_TIMEOUT;
use crate::client::api::SiteApi;
use crate::client::api::log_frames::Tail;
use crate::client::api::nomad::prelude::*;
use crate::client::api::transport::body::Response;

/// An empty frame comes every second.
const SILENCE: Duration = seconds(15);
pub const LOG_END: usize = 32 << 10;

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Origin {
    Start,
    End,
}

impl Region {
    /// It begins `backlog` bytes before the log's end.
    pub async fn tail(&self, allocation: &str, task: &str, stream: &str, backlog: usize) -> Result<Tail> {
        let request = self.get("client/fs/logs").join(allocation).with("task", task).with("type", stream);
        let request = request.with("follow", true).with("origin", "end").with("offset", backlog);
        let reply = self.transport.send(&request.needs("read-logs").within(SILENCE)).await?;
        Ok(Tail::framed(reply.endless(SILENCE)))
    }

    /// Through the servers, or else at the agent itself, since one that is in trouble may be cut off from them.
    pub async fn monitor(&self, agent: &AgentRef, level: &str) -> Result<Tail> {
        let direct = self.get("agent/monitor").with("log_level", level).needs("agent:read");
        let passed_on = match agent {
            // With the region alone, Nomad silently sends the log of the agent that was asked.
            AgentRef::Server { name, .. } => direct.clone().with("server_id", format!("{name}.{}", self.name)),
            AgentRef::NomadClient { node, .. } | AgentRef::ConsulNode { name: node, .. } => {
                direct.clone().with("node_id", node)
            }
        };
        let reply = match self.transport.send(&passed_on).await {
            Err(failure) if failure.message.contains("Unknown node") => self.at_own_server(&passed_on).await,
            reply => reply,
        };
        let reply = match (reply, agent) {
            (Err(failure), _) if failure.is_lasting() => return Err(failure),
            (Err(failure), AgentRef::NomadClient { http_address, .. }) if http_address.is_empty() => {
                return Err(failure);
            }
            (Err(_), _) => {
                let (route, direct) = SiteApi::from(self).at_agent(agent, direct).await?;
                self.transport.send_to(&route, &direct, &[]).await?
            }
            (reply, _) => reply?,
        };
        Ok(Tail::framed(reply.endless(SILENCE)))
    }

    /// At least `most` bytes from where the log is entered, if it has that many. It may be written to meanwhile.
    async fn log_part(&self, request: Request, most: usize) -> Result<Vec<u8>> {
        let mut tail = Tail::framed(self.transport.send(&request.needs("read-logs").within(CLIENT_TIMEOUT)).await?);
        let mut bytes = Vec::new();
        while bytes.len() < most
            && let Some(more) = tail.frame().await?
        {
            bytes.extend(more);
        }
        Ok(bytes)
    }

    fn log_request(&self, allocation: &str, task: &str, stream: &str) -> Request {
        self.get("client/fs/logs").join(allocation).with("task", task).with("type", stream)
    }

    /// Without following. `offset` counts from the start of the oldest file that is left, or back from the end.
    pub async fn log_from(
        &self,
        allocation: &str,
        task: &str,
        stream: &str,
        origin: Origin,
        offset: usize,
    ) -> Result<Tail> {
        let request = self.log_request(allocation, task, stream).with("origin", origin).with("offset", offset);
        let reply = self.transport.send(&request.needs("read-logs").within(CLIENT_TIMEOUT)).await?;
        Ok(Tail::framed(reply.endless(SILENCE)))
    }

    /// The last `LOG_END` bytes of a task's log, or a little more if it is being written.
    pub async fn log_end(&self, allocation: &str, task: &str, stream: &str) -> Result<String> {
        let request = self.log_request(allocation, task, stream).with("origin", "end").with("offset", LOG_END);
        let bytes = self.log_part(request, 2 * LOG_END).await?;
        // The first line is cut, and what is left of a secret in it would not be recognised.
        let cut = bytes.iter().position(|byte| *byte == b'\n').unwrap_or(bytes.len());
        Ok(String::from_utf8_lossy(&bytes[if bytes.len() < LOG_END { 0 } else { cut }..]).into_owned())
    }

    /// The end of a log and, if it is long, as much of its start to compare that with.
    pub async fn log_stream(&self, allocation: &str, task: &str, name: &'static str) -> Result<LogStream> {
        let end = self.log_end(allocation, task, name).await?;
        if end.len() < LOG_END * 3 / 4 {
            return Ok(LogStream { name, end, ..LogStream::default() });
        }
        let request = self.log_request(allocation, task, name).with("origin", "start");
        // The end is of use without it.
        let bytes = self.log_part(request, LOG_END).await.unwrap_or_default();
        let whole_lines = memchr::memrchr(b'\n', &bytes[..bytes.len().min(LOG_END)]).unwrap_or(0);
        let mut start = String::from_utf8_lossy(&bytes[..whole_lines]).into_owned();
        let overlap = start.find(end[..end.floor_char_boundary(400)].trim_start());
        start.truncate(overlap.unwrap_or(start.len()));
        Ok(LogStream { name, start, end, has_gap: overlap.is_none() })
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
