//! A command running in a task, over Nomad's exec WebSocket.

use std::fmt;

use base64::Engine;
use futures_util::{SinkExt, StreamExt};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::client::api::prelude::*;

/// A peer that takes no input for this long is gone.
const TIMEOUT: Duration = seconds(5);

pub const OUTPUT_KEPT: usize = 64 << 10;

pub struct Shell(WebSocketStream<reqwest::Upgraded>);

pub enum ShellOutput {
    Bytes(Vec<u8>),
    Exited(i64),
}

fn broken(why: impl fmt::Display) -> Failure {
    Failure::new(FailureKind::Interrupted, format!("the connection to the task ended: {why}"))
}

impl Shell {
    pub async fn over(reply: Response) -> Result<Self> {
        Ok(Self(WebSocketStream::from_raw_socket(reply.upgrade().await?, Role::Client, None).await))
    }

    async fn send(&mut self, message: Value) -> Result<()> {
        timeout(TIMEOUT, self.0.send(Message::text(message.to_string()))).await.map_err(broken)?.map_err(broken)
    }

    pub async fn type_in(&mut self, bytes: &[u8]) -> Result<()> {
        self.send(json!({"stdin": {"data": BASE64_STANDARD.encode(bytes)}})).await
    }

    pub async fn resize(&mut self, (width, height): (u16, u16)) -> Result<()> {
        self.send(json!({"tty_size": {"width": width, "height": height}})).await
    }

    /// Keeps proxies from closing an idle connection.
    pub async fn keep_alive(&mut self) -> Result<()> {
        self.send(json!({})).await
    }

    /// For a command with no input. Returns its exit status, and keeps the start of what it prints.
    pub async fn run_to_end(mut self, output: &mut Vec<u8>, time_limit: Duration) -> Result<i64> {
        let run = async {
            // `raw_exec` reports no exit while stdin is open. The send fails if the command has already ended.
            self.send(json!({"stdin": {"close": true}})).await.ok();
            loop {
                match self.next().await? {
                    ShellOutput::Bytes(bytes) => output.extend(bytes.into_iter().take(OUTPUT_KEPT - output.len())),
                    ShellOutput::Exited(status) => return Ok(status),
                }
            }
        };
        timeout(time_limit, run).await.map_err(broken)?
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<ShellOutput> {
        loop {
            let message = match self.0.next().await.ok_or_else(|| broken("closed"))?.map_err(broken)? {
                // Nomad gives its errors, a denial among them, as the reason for closing.
                Message::Close(frame) => {
                    return Err(broken(frame.map_or("closed".into(), |frame| frame.reason.to_string())));
                }
                message => serde_json::from_slice::<Value>(&message.into_data()).unwrap_or_default(),
            };
            if let Some(data) = message["stdout"]["data"].as_str().or(message["stderr"]["data"].as_str()) {
                return BASE64_STANDARD.decode(data).map(ShellOutput::Bytes).map_err(broken);
            }
            if message["exited"] == true {
                return Ok(ShellOutput::Exited(message["result"]["exit_code"].as_i64().unwrap_or(0)));
            }
        }
    }
}
