//! Runs the user's command for each event, one at a time. The event reaches it only on its standard input.

use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;

use crate::cli::prelude::*;

const TIME_LIMIT: Duration = seconds(30);
/// A storm must neither start a thousand processes nor hold up the lines of `watch`.
const QUEUED: usize = 200;

/// With the flag that gave its command.
pub struct Hook(&'static str, mpsc::Sender<String>);

impl Hook {
    pub fn start(flag: &'static str, command: String) -> Self {
        let (sender, mut queue) = mpsc::channel::<String>(QUEUED);
        tokio::spawn(async move {
            while let Some(json) = queue.recv().await {
                if let Err(error) = run(&command, &json).await {
                    remark(&format!("{flag}: {error:#}"));
                }
            }
        });
        Self(flag, sender)
    }

    pub fn call(&self, json: String) {
        if self.1.try_send(json).is_err() {
            remark(&format!("{}: {QUEUED} events wait for the command already, so one is left out", self.0));
        }
    }
}

async fn run(command: &str, json: &str) -> Result<()> {
    // What it prints must not come between the lines of JSON.
    let mut child = tokio::process::Command::new("sh")
        .args(["-c", command])
        .stdin(Stdio::piped())
        .stdout(std::io::stderr())
        .kill_on_drop(true)
        .spawn()?;
    let finished = async {
        if let Some(mut input) = child.stdin.take() {
            // A command need not read its input.
            let _ = input.write_all(format!("{json}\n").as_bytes()).await;
        }
        child.wait().await
    };
    let status = tokio::time::timeout(TIME_LIMIT, finished)
        .await
        .with_context(|| format!("the command was ended after {}", brief(TIME_LIMIT)))??;
    ensure!(status.success(), "the command ended with {status}");
    Ok(())
}
