//! Whether a key, a variable or a secret changed under a task that had been working.

use std::time::Duration;

use super::failing_group::FailingGroup;
use super::inquiry::Inquiry;
use crate::client::resources::file_time::FileTime;
use crate::cluster::{
    Advice, ChainStep, ConfigurationFile, ObjectRef, TaskEventType, TaskState, Time, listed, seconds,
};
use crate::diagnosis::context::allocation_command;
use crate::diagnosis::jobs::failures::FailureMode;

/// A file that is written this soon after its allocation was created is the first rendering.
const FIRST_RENDERING: Duration = seconds(3);
/// A restart follows a new rendering within this time, and so does a crash that comes of it.
const SOON_AFTER: Duration = seconds(60);

pub fn investigate(inquiry: &mut Inquiry, suspect: &FailingGroup) {
    let allocation = suspect.leading.allocation;
    if allocation.deployment_healthy != Some(true) {
        return;
    }
    let failing = if let FailureMode::Crash(task, _) = suspect.leading.mode { Some(task) } else { None };
    let files = suspect.group.iter().flat_map(|group| &group.configuration);
    for file in files.filter(|file| failing.is_none_or(|task| task.name == file.task)).take(2) {
        let Some(task) = allocation.task(&file.task) else { continue };
        let Some(rendered) = last_rendering(inquiry, suspect, task, file) else { continue };
        // Nomad keeps ten events, so the first crashes of a loop may be gone.
        let crashes: Vec<Time> = task.crashes().map(|event| event.at).collect();
        let spacing = if let [.., earlier, last] = crashes[..] { last.since(earlier) } else { Duration::ZERO };
        let unseen = spacing.saturating_mul(task.restarts.try_into().unwrap_or(u32::MAX));
        let began_by = suspect.leading.began_by().unwrap_or(suspect.began_by);
        if rendered > allocation.created + FIRST_RENDERING
            && rendered <= began_by
            && began_by.since(rendered) < SOON_AFTER.saturating_add(unseen)
        {
            return blame(inquiry, suspect, file, rendered);
        }
        let inputs = listed(&file.inputs, 3);
        if rendered > began_by {
            let at = rendered.clock_seen_from(inquiry.cx.now);
            inquiry.found.evidence.push(format!("{}, which reads {inputs}, was rendered again at {at}Z", file.path));
        } else {
            inquiry.rule_out(format!("{inputs}: {} was not rendered again just before", file.path));
        }
    }
}

/// Nomad does not serve `secrets/`, so for a file there only the task's events can tell.
fn last_rendering(
    inquiry: &mut Inquiry,
    suspect: &FailingGroup,
    task: &TaskState,
    file: &ConfigurationFile,
) -> Option<Time> {
    if file.path.contains("/secrets/") {
        let is_signal =
            |kind: &TaskEventType| matches!(kind, TaskEventType::RestartSignaled | TaskEventType::Signaling);
        return task
            .events
            .iter()
            .rfind(|event| is_signal(&event.kind) && event.message.contains("re-rendered"))
            .map(|event| event.at);
    }
    let (key, what) =
        ((suspect.leading.allocation.id.clone(), file.path.clone()), format!("the time of {}", file.path));
    *inquiry.read::<FileTime>(inquiry.cx.site, key, suspect.began_by, &what)?
}

fn blame(inquiry: &mut Inquiry, suspect: &FailingGroup, file: &ConfigurationFile, rendered: Time) {
    let (cx, allocation, inputs) = (inquiry.cx, suspect.leading.allocation, listed(&file.inputs, 3));
    let step = ChainStep {
        kind: "change",
        name: format!("a change to {inputs}"),
        summary: format!(
            "its template rendered {} again at {}Z, just before it began",
            file.path,
            rendered.clock_seen_from(cx.now)
        ),
        evidence: vec![format!("that template reads {inputs}")],
        likely: true,
        object: Some(ObjectRef::File(allocation.id.clone(), file.path.clone())),
    };
    inquiry.set_origin(step, "since its template was rendered again");
    inquiry.found.advice = Some(Advice {
        next: format!("Check what was last written to {inputs}."),
        command: allocation_command(cx.site, "alloc status", allocation),
        repair: None,
    });
}
