//! Has the user edit a text, in a file that only they can read and that is removed afterwards.

use std::fs::{File, Permissions};
use std::io::{IsTerminal, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

use tokio::process::Command;
use tokio::sync::oneshot;

use super::Handover;
use crate::actions::prelude::*;
use crate::config::store::read_text;

impl ActionRunner {
    /// `file_name` lets the editor choose its highlighting.
    pub(super) async fn edit(&self, file_name: &str, text: &str) -> Result<String> {
        require!(self.editor.is_some() || io::stdin().is_terminal(), "this opens an editor; set VISUAL or EDITOR");
        let editor = self.editor.as_deref().unwrap_or("vi");
        let failed = |error: io::Error| Refusal(format!("the file for {editor} failed: {error}"));
        // The editor's own swap and backup files go with the directory.
        let directory =
            tempfile::Builder::new().prefix("nomadscope-").permissions(Permissions::from_mode(0o700)).tempdir();
        let directory = directory.map_err(failed)?;
        let path = directory.path().join(file_name);
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(failed)?;

        let mut command = Command::new("sh");
        command.arg("-c").arg(format!("{editor} \"$1\"")).arg("sh").arg(&path).kill_on_drop(true);
        let status = match &self.terminal {
            Some(terminal) => {
                let (ending, ended) = oneshot::channel();
                let _ = terminal.send(Handover::Program(Box::new(command), ending)).await;
                ended.await.map_err(|_| Refusal("the console is ending".into()))?
            }
            None => command.status().await,
        };
        let status = status.map_err(|error| Refusal(format!("{editor} did not start: {error}")))?;
        require!(
            status.success(),
            "{editor} ended with {status}, so nothing was changed; VISUAL or EDITOR names the editor"
        );
        read_text(&path).map_err(failed)
    }
}
