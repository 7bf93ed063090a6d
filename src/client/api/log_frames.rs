//! The frames in which Nomad sends task logs and agent logs: JSON values with nothing between them.

use base64::Engine;

use crate::client::api::prelude::*;

/// Nomad's own frames hold at most 64 KiB.
const LARGEST_FRAME: usize = 4 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireFrame {
    data: OrEmpty<String>,
}

fn ended(how: &str) -> Failure {
    Failure::new(FailureKind::Interrupted, format!("the log stream {how}"))
}

/// As Nomad would send these bytes of a log.
pub fn log_frame(bytes: &[u8]) -> bytes::Bytes {
    format!(r#"{{"Data":"{}"}}"#, BASE64_STANDARD.encode(bytes)).into()
}

pub struct Tail {
    reply: Response,
    pending: Vec<u8>,
    /// Consul sends the bytes of its log as they are.
    is_plain: bool,
}

impl Tail {
    pub fn framed(reply: Response) -> Self {
        Self { reply, pending: Vec::new(), is_plain: false }
    }

    pub fn plain(reply: Response) -> Self {
        Self { is_plain: true, ..Self::framed(reply) }
    }

    /// The next bytes of the log, or none after a quiet second.
    pub async fn next(&mut self) -> Result<Vec<u8>> {
        self.frame().await?.ok_or_else(|| ended("was closed"))
    }

    /// `None` at the end of the reply.
    pub async fn frame(&mut self) -> Result<Option<Vec<u8>>> {
        if self.is_plain {
            return Ok(self.reply.chunk().await?.map(Vec::from));
        }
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
