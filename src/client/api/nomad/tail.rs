//! Follows task logs and agent logs.

use super::client::CLIENT_TIMEOUT;
use crate::client::api::SiteApi;
use crate::client::api::log_frames::Tail;
use crate::client::api::nomad::prelude::*;
use crate::client::api::transport::body::Response;

/// An empty frame comes every second.
const SILENCE: Duration = seconds(15);
pub const LOG_END: usize = 32 << 10;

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

    pub fn log_end_request(&self, allocation: &str, task: &str, stream: &str) -> Request {
        let request = self.get("client/fs/logs").join(allocation).with("task", task).with("type", stream);
        request.with("origin", "end").with("offset", LOG_END).needs("read-logs").within(CLIENT_TIMEOUT)
    }

    /// The last `LOG_END` bytes of a task's log, or a little more if it is being written.
    pub async fn log_end(&self, allocation: &str, task: &str, stream: &str) -> Result<String> {
        let mut tail = Tail::framed(self.transport.send(&self.log_end_request(allocation, task, stream)).await?);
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
