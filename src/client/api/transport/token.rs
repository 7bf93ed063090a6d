//! The ACL token, read again from its file or command so that a rotation needs no restart.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reqwest::header::HeaderValue;
use secrecy::ExposeSecret;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use crate::client::api::Result;
use crate::cluster::{Failure, FailureKind, decode, seconds};
use crate::config::TokenSource;
use crate::config::store::read_text;

const FILE_REREAD: Duration = seconds(2);
/// A command may ask a person or a secrets service, so it runs again only after a refusal, and not often.
const COMMAND_RERUN: Duration = seconds(30);
const COMMAND_TIMEOUT: Duration = seconds(60);

pub struct Token {
    source: TokenSource,
    cached: Mutex<Option<(Instant, Result<HeaderValue>)>>,
    refused: AtomicBool,
}

impl Token {
    pub fn new(source: TokenSource) -> Self {
        Self { source, cached: Mutex::new(None), refused: AtomicBool::new(false) }
    }

    pub async fn header(&self) -> Result<HeaderValue> {
        let mut cached = self.cached.lock().await;
        if let Some((at, outcome)) = &*cached {
            let suspect = outcome.is_err() || self.refused.load(Ordering::Relaxed);
            let expired = match self.source {
                TokenSource::File(_) => at.elapsed() > FILE_REREAD,
                TokenSource::Command(_) => suspect && at.elapsed() > COMMAND_RERUN,
                TokenSource::Literal(_) | TokenSource::Unset(_) => false,
            };
            if !expired {
                return outcome.clone();
            }
        }
        let outcome = self.read().await.and_then(|token| sensitive(token.trim()));
        let outcome = outcome.map_err(|problem| Failure::new(FailureKind::Setup, problem));
        self.refused.store(false, Ordering::Relaxed);
        *cached = Some((Instant::now(), outcome.clone()));
        outcome
    }

    pub fn was_refused(&self) {
        self.refused.store(true, Ordering::Relaxed);
    }

    async fn read(&self) -> std::result::Result<String, String> {
        match &self.source {
            TokenSource::Literal(token) => Ok(token.expose_secret().to_owned()),
            // The name is not repeated: people paste the token itself there.
            TokenSource::Unset(name) if name.contains('-') => {
                Err("token_env takes a variable's name, not a token".into())
            }
            TokenSource::Unset(name) => Err(format!("token_env names {name}, which is not set; export it")),
            TokenSource::File(path) => {
                let file = path.clone();
                let read = tokio::task::spawn_blocking(move || read_text(&file)).await.map_err(std::io::Error::other);
                read.flatten().map_err(|error| format!("cannot read the token file {}: {error}", path.display()))
            }
            TokenSource::Command(line) => {
                let mut command = tokio::process::Command::new("sh");
                command.args(["-c", line]).stdin(Stdio::null()).kill_on_drop(true);
                match timeout(COMMAND_TIMEOUT, command.output()).await {
                    Ok(Ok(output)) if output.status.success() => Ok(decode(&output.stdout)),
                    Ok(Ok(output)) => {
                        Err(format!("token_command failed ({}); run it by hand to see why", output.status))
                    }
                    Ok(Err(error)) => Err(format!("token_command did not start: {error}")),
                    Err(_) => Err("token_command did not end within a minute; run it by hand to see why".into()),
                }
            }
        }
    }
}

pub fn sensitive(value: &str) -> std::result::Result<HeaderValue, String> {
    let mut header = HeaderValue::from_str(value).map_err(|_| "the token must be one line of plain text".to_owned())?;
    header.set_sensitive(true);
    Ok(header)
}
