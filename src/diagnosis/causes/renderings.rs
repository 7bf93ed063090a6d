//! A key, a variable or a secret that a template reads as a candidate.

use super::changes::LONG_AGO;
use super::failing_group::FailingGroup;
use super::inquiry::Inquiry;
use super::weighing::Reached;
use crate::client::resources::file_time::FileTime;
use crate::client::resources::key_index::KeyIndex;
use crate::client::resources::variables::{MOST_VARIABLES, Variables};
use crate::diagnosis::changes::{FIRST_RENDERING, SOON_AFTER};
use crate::diagnosis::jobs::dependencies::needed_by;
use crate::diagnosis::jobs::failures::FailureMode;
use crate::diagnosis::prelude::*;

pub fn weigh(inquiry: &mut Inquiry, group: &FailingGroup) {
    // A replacement renders its files for the first time, so only the first to fail can tell.
    let had_worked = group.failures.iter().filter(|failure| failure.allocation.deployment_healthy == Some(true));
    let recent = had_worked
        .filter(|failure| failure.is_recent(inquiry.cx.now) || failure.allocation.id == group.leading.allocation.id);
    // Were it to turn to a sibling that fails a moment later, the cause would be gone until that one's file is read.
    let is_unread = |id: &Text| {
        let mut files = group.group.iter().flat_map(|group| &group.configuration);
        files.all(|file| FileTime::latest(inquiry.cx.site, (id.clone(), file.path.clone())).is_none())
    };
    let first = recent
        .min_by_key(|failure| (failure.allocation.created, is_unread(&failure.allocation.id), &failure.allocation.id));
    let Some(first) = first else { return };
    let (allocation, began) = (first.allocation, first.began_by().unwrap_or(*group.began.end()));
    let failing = if let FailureMode::Crash(task, _) = first.mode { Some(task) } else { None };
    let files = group.group.iter().flat_map(|group| &group.configuration);
    for file in files.filter(|file| failing.is_none_or(|task| task.name == file.task)).take(2) {
        let Some(task) = allocation.task(&file.task) else { continue };
        let Some(rendered) = last_rendering(inquiry, allocation, task, file, began) else { continue };
        let mut inputs = listed(&file.inputs, 3);
        // Nomad keeps ten events, so the first crashes of a loop may be gone.
        let crashes: Vec<Time> = task.crashes().map(|event| event.at).collect();
        let spacing = if let [.., earlier, last] = crashes[..] { last.since(earlier) } else { Duration::ZERO };
        let unseen = spacing.saturating_mul(task.restarts.try_into().unwrap_or(u32::MAX));
        if rendered <= allocation.created + FIRST_RENDERING
            || began.since(rendered) >= SOON_AFTER.saturating_add(unseen)
        {
            inquiry.rule_out(format!("{inputs}: {} was not rendered again just before", file.path));
            continue;
        }
        let write = last_variable_write(inquiry, &allocation.job, file).filter(|write| write.at > allocation.created);
        if is_unwritten(inquiry, allocation, file) {
            inquiry.rule_out(format!("{inputs}: not written since {} was placed", allocation.id.short()));
            continue;
        }
        let write = write.filter(|write| rendered.since(write.at) < SOON_AFTER);
        let written = written_input(inquiry, allocation, file, write, rendered);
        if let Some(input) = written {
            inputs = input.to_string();
        }
        let cause = Cause::Rendering(allocation.id.clone(), file.path.clone(), inputs.as_str().into(), rendered);
        let candidate = Reached::by_all(cause, Edge::Renders, Some(rendered..=rendered)).weigh(group, &inquiry.errors);
        let next = format!("Check what was last written to {inputs}.");
        let advice = Some(match written.and_then(|input| setting(&inquiry.cx, allocation, input)) {
            Some((site, action)) => {
                Advice::to_repair(format!("Correct what was last written to {inputs}."), site, action)
            }
            None => Advice::new(next, allocation_command(inquiry.cx.site, "alloc status", allocation)),
        });
        // A splay lets some instances keep the old file for a while, so those that are healthy say nothing.
        let mut candidate = Candidate { contrast: None, advice, ..candidate };
        // A file that lists a service is rendered again when that moves or goes away, whatever else it reads.
        let lists_services =
            group.group.is_some_and(|group| group.templates.iter().any(|template| template.path == file.path));
        let lacks_service = |other: &Candidate| other.edge == Edge::Needs && other.confidence() >= Confidence::Likely;
        let has_moved = write.is_none() && has_new_instance(&inquiry.cx, group, rendered);
        candidate
            .order
            .take_if(|_| lists_services && (has_moved || inquiry.found.candidates.iter().any(lacks_service)));
        inquiry.add(candidate);
    }
}

/// The action that changes it, and where. `None` for a secret.
fn setting<'a>(cx: &Context<'a>, allocation: &Allocation, input: &TemplateInput) -> Option<(&'a SiteId, RepairAction)> {
    match input.object(&allocation.job.namespace)? {
        ObjectRef::Variable(variable) => Some((&cx.site.id, RepairAction::SetVariable(variable))),
        ObjectRef::ConsulKey(key) if !key.ends_with('/') => {
            Some((&cx.cluster.datacenter_of(cx.site, allocation)?.id, RepairAction::SetKey(key)))
        }
        _ => None,
    }
}

/// The last write to a variable that the file reads.
pub fn last_variable_write<'a>(
    inquiry: &mut Inquiry<'a>,
    job: &Key,
    file: &ConfigurationFile,
) -> Option<&'a ChangeRecord> {
    let (Context { site, now, .. }, what) = (inquiry.cx, "when variables were written");
    file.variables().next()?;
    if inquiry.read::<Variables>(site, Text::default(), now, what)?.len() >= MOST_VARIABLES {
        for path in file.variables().take(3) {
            inquiry.read::<Variables>(site, variable_key(path, &job.namespace).name, now, what);
        }
    }
    site.changes
        .since(now - LONG_AGO)
        .rfind(|change| file.inputs.iter().any(|input| input.covers(&job.namespace, change)))
}

/// All that it reads are variables that were last written before the allocation was placed.
fn is_unwritten(inquiry: &Inquiry, Allocation { job, created, .. }: &Allocation, file: &ConfigurationFile) -> bool {
    let listed = Variables::latest(inquiry.cx.site, Text::default()).map_or(&[][..], |(_, all)| all);
    let is_old = |path: &Text| {
        listed.iter().any(|own| (&own.namespace, &own.path) == (&job.namespace, path) && own.written() <= *created)
    };
    file.inputs.iter().all(|input| matches!(input, TemplateInput::Variable(path) if is_old(path)))
}

/// Of a service that the group needs, just before that moment.
fn has_new_instance(cx: &Context, group: &FailingGroup, at: Time) -> bool {
    let registries = [Some(cx.site), cx.cluster.datacenter_of(cx.site, group.leading.allocation)];
    let mut needed = group.group.into_iter().flat_map(|own| needed_by(&group.job, own));
    needed.any(|(_, service)| {
        let entries = registries
            .iter()
            .flatten()
            .flat_map(|site| site.registry.instances(&service).iter().map(move |entry| (*site, entry)));
        let mut owners = entries.filter_map(|(site, entry)| cx.cluster.owner(site, entry));
        owners.any(|(_, owner)| {
            owner.created > group.leading.allocation.created && (at - SOON_AFTER..=at).contains(&owner.created)
        })
    })
}

/// Which of several inputs it was rendered again for.
fn written_input<'f>(
    inquiry: &mut Inquiry,
    allocation: &Allocation,
    file: &'f ConfigurationFile,
    write: Option<&ChangeRecord>,
    rendered: Time,
) -> Option<&'f TemplateInput> {
    let cx = inquiry.cx;
    if let [only] = &file.inputs[..] {
        return Some(only);
    }
    if let Some(write) = write {
        // A key's write has no time to set against it, so the rendering must have followed at once.
        let is_sure = file.keys().next().is_none() || rendered.since(write.at) < seconds(10);
        return file.inputs.iter().find(|input| is_sure && input.covers(&allocation.job.namespace, write));
    }
    let has_secrets = file.inputs.iter().any(|input| matches!(input, TemplateInput::Secret(_)));
    let datacenter =
        cx.cluster.datacenter_of(cx.site, allocation).filter(|_| !has_secrets && file.keys().count() <= 8)?;
    let indexes: Vec<_> = file
        .keys()
        .map(|key| {
            Some((*inquiry.read::<KeyIndex>(datacenter, key.clone(), rendered, "which key was written last")?, key))
        })
        .collect();
    let (_, newest) = indexes.into_iter().collect::<Option<Vec<_>>>()?.into_iter().max()?;
    file.inputs.iter().find(|input| **input == TemplateInput::Key(newest.clone()))
}

/// Nomad does not serve `secrets/`, so for a file there only the task's events can tell.
fn last_rendering(
    inquiry: &mut Inquiry,
    allocation: &Allocation,
    task: &TaskState,
    file: &ConfigurationFile,
    began: Time,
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
    let (key, what) = ((allocation.id.clone(), file.path.clone()), format!("the time of {}", file.path));
    *inquiry.read::<FileTime>(inquiry.cx.site, key, began, &what)?
}
