//! Carries out an action that runs a command in a task.

use tokio::sync::oneshot;

use super::intent::Kind;
use super::outcome::{Outcome, Verdict};
use super::planned_step::PlannedStep;
use super::runner::may_have_arrived;
use super::{ExecSession, Handover};
use crate::actions::prelude::*;
use crate::client::api::job_secrets::JobSecrets;
use crate::client::api::secrets::mask_line;
use crate::client::api::shell::OUTPUT_KEPT;
use crate::client::guard::Permit;

impl ActionRunner {
    /// `shown` gets what the command printed, if the plan says whose secrets to mask in it.
    pub(super) async fn run_in_task(
        &self,
        permit: Permit,
        intent: &Intent,
        draft: &PlannedStep,
        shown: &mut Vec<Text>,
    ) -> Verdict {
        let terminal = match (intent.action.kind(), &self.terminal) {
            (Kind::Shell, None) => return (Outcome::Failed, "there is no terminal".into()),
            (kind, terminal) => terminal.as_ref().filter(|_| kind == Kind::Shell),
        };
        let opened = match self.writer(&intent.site) {
            Ok(writer) => writer.open_shell(permit).await,
            Err(refusal) => return (Outcome::Failed, refusal.0),
        };
        let shell = match opened {
            Ok(shell) => shell,
            Err(failure) if may_have_arrived(&failure) => return (Outcome::Unknown, failure.to_string()),
            Err(failure) => return (Outcome::Failed, failure.to_string()),
        };
        let mut output = Vec::new();
        let ended = if let Some(terminal) = terminal {
            let (ending, ended) = oneshot::channel();
            let session = ExecSession { shell, title: draft.step.title.clone(), ending };
            let _ = terminal.send(Handover::Shell(Box::new(session))).await;
            ended.await
        } else {
            Ok(shell.run_to_end(&mut output, draft.time_limit).await.map(Some))
        };
        if let Some(secrets) = &draft.shows_output_without {
            *shown = masked_lines(&output, secrets);
        }
        match ended {
            Ok(Ok(Some(status))) => intent.action.read_exit(status, &String::from_utf8_lossy(&output)),
            Ok(Ok(None)) | Err(_) => (Outcome::Unknown, "you disconnected before it ended".into()),
            Ok(Err(failure)) if failure.message.contains("Permission denied") => {
                (Outcome::Failed, "the token lacks alloc-exec, or the alloc-node-exec that raw_exec tasks need".into())
            }
            Ok(Err(failure)) => (Outcome::Unknown, failure.to_string()),
        }
    }
}

fn masked_lines(output: &[u8], secrets: &JobSecrets) -> Vec<Text> {
    let text = without_colours(&String::from_utf8_lossy(output));
    let mut lines: Vec<Text> = text.lines().map(|line| mask_line(line, secrets).into()).collect();
    // What is left of a secret in a line that was cut would not be recognised.
    if let Some(last) = lines.last_mut().filter(|_| output.len() >= OUTPUT_KEPT) {
        *last = "… only the first 64 KiB are shown".into();
    }
    lines
}
