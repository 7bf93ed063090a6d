//! Restart, signal, exec and reschedule.

use std::time::Duration;

use super::remaining;
use crate::actions::{Draft, Operator, Progress, Refusal, Result, require};
use crate::api::nomad::Region;
use crate::api::writes;
use crate::model::{Allocation, Reach, SiteId, TaskState, Text, Time, quoted, seconds};

const STARTING: Duration = seconds(120);
const SIGNALS: [&str; 10] = ["HUP", "INT", "QUIT", "ABRT", "KILL", "USR1", "USR2", "TERM", "CONT", "WINCH"];

async fn read(region: &Region, id: &str) -> Result<Allocation> {
    region.allocation(id).await?.0.rows.pop().ok_or_else(|| Refusal(format!("there is no allocation {id}")))
}

/// Restarts and signals go through the allocation's client.
async fn read_running(region: &Region, id: &str) -> Result<Allocation> {
    let allocation = read(region, id).await?;
    require!(allocation.is_live(), "{} is {}, desired {}", allocation.name, allocation.status, allocation.desired);
    let reach = region.probe(&allocation.node).await.unwrap_or(Reach::Open);
    require!(
        reach == Reach::Open,
        "the servers find {reach} to {}; only a reschedule works without one",
        allocation.node_name
    );
    Ok(allocation)
}

fn title(verb: &str, allocation: &Allocation) -> String {
    format!("{verb} {} ({}) on {}", allocation.name, allocation.id.short(), allocation.node_name)
}

/// The tasks that run now, each with the time of its last start.
fn starts(allocation: &Allocation, only: Option<&Text>) -> Vec<(Text, Option<Time>)> {
    let tasks =
        allocation.tasks().iter().filter(|task| task.state == "running" && only.is_none_or(|name| task.name == *name));
    tasks.map(|task| (task.name.clone(), task.started)).collect()
}

fn all_started_since(allocation: &Allocation, before: &[(Text, Option<Time>)]) -> bool {
    let is_fresh = |task: &TaskState, earlier| task.is_serving() && task.started != earlier;
    allocation.is_serving()
        && before.iter().all(|(name, earlier)| allocation.task(name).is_some_and(|task| is_fresh(task, *earlier)))
}

pub async fn restart(operator: &Operator, site: &SiteId, id: &Text, task: Option<&Text>) -> Result<Draft> {
    let region = operator.region(site)?;
    let allocation = read_running(&region, id).await?;
    let before = starts(&allocation, task);
    require!(!before.is_empty(), "{} runs no such task", allocation.name);
    let delay = region.allocation(id).await?.1.and_then(|spec| Some(spec.group(&allocation.group)?.shutdown_delay));
    let (left, warnings) = remaining(&region, std::slice::from_ref(&allocation)).await?;
    let verb = task.map_or("restart".into(), |task| format!("restart the task {task} of"));
    Ok(Draft::new(site, title(&verb, &allocation), id.short(), format!("It stops and starts again in place. {left}"))
        .sending(writes::restart(site, &allocation, task, delay.unwrap_or_default()))
        .warning(warnings)
        .resting_on(&before)
        .taking_up_to(STARTING)
        .verified_by((region, id.clone(), before), |(region, id, before), _| async move {
            let restarted = all_started_since(&read(&region, &id).await?, &before);
            Ok(Progress::when(restarted, if restarted { "it runs again" } else { "it has not started again" }.into()))
        }))
}

pub async fn signal(operator: &Operator, site: &SiteId, id: &Text, signal: &Text) -> Result<Draft> {
    let upper = signal.to_uppercase();
    let name = upper.trim_start_matches("SIG");
    require!(SIGNALS.contains(&name), "{signal:?} is not one of the signals {}", SIGNALS.join(", "));
    let region = operator.region(site)?;
    let allocation = read_running(&region, id).await?;
    let (left, warnings) = remaining(&region, std::slice::from_ref(&allocation)).await?;
    let last_signal = |allocation: &Allocation| {
        allocation
            .tasks()
            .iter()
            .flat_map(|task| &task.events)
            .filter(|event| event.kind == "Signaling")
            .map(|event| event.at)
            .max()
    };
    let impact = format!("Every task gets it, and one that does not handle it exits. {left}");
    Ok(Draft::new(site, title(&format!("send SIG{name} to"), &allocation), id.short(), impact)
        .sending(writes::signal(site, &allocation, &format!("SIG{name}")))
        .warning(warnings)
        .verified_by((region, id.clone(), last_signal(&allocation)), move |(region, id, before), _| async move {
            let recorded = last_signal(&read(&region, &id).await?) > before;
            Ok(Progress::when(
                recorded,
                format!("the client has {}recorded the signal", if recorded { "" } else { "not " }),
            ))
        }))
}

pub async fn exec(operator: &Operator, site: &SiteId, id: &Text, task: &Text, command: &str) -> Result<Draft> {
    let allocation = read_running(&operator.region(site)?, id).await?;
    require!(!starts(&allocation, Some(task)).is_empty(), "the task {task} of {} is not running", allocation.name);
    // An image may have no shell, so a command is handed to one only if it needs it.
    let is_plain = |word: &str| quoted(word) == word;
    let words: Vec<&str> = command.split_whitespace().collect();
    let words = if words.iter().copied().all(is_plain) { words } else { vec!["/bin/sh", "-c", command] };
    let impact = "It runs with the task's own rights. The audit log takes the command and its exit status, \
                  but not what is typed. ctrl-] hangs up.";
    let title = title(&format!("run {command} in the task {task} of"), &allocation);
    Ok(Draft::new(site, title, id.short(), impact.into()).sending(writes::exec(site, &allocation, task, &words)))
}
pub async fn reschedule(operator: &Operator, site: &SiteId, id: &Text) -> Result<Draft> {
    let region = operator.region(site)?;
    let allocation = read(&region, id).await?;
    require!(allocation.is_wanted(), "{} has already ended, or been told to", allocation.name);
    let (left, warnings) = remaining(&region, std::slice::from_ref(&allocation)).await?;
    let known: Vec<Text> =
        region.job_allocations(&allocation.job).await?.rows.into_iter().map(|each| each.id).collect();
    let impact =
        format!("It stops, and a new allocation is placed wherever there is room; its local files are lost. {left}");
    Ok(Draft::new(site, title("reschedule", &allocation), id.short(), impact)
        .sending(writes::reschedule(site, &allocation))
        .warning(warnings)
        .resting_on(allocation.job_version)
        .taking_up_to(STARTING)
        .verified_by((region, allocation, known), |(region, old, known), _| async move {
            let all = region.job_allocations(&old.job).await?.rows;
            Ok(
                match all
                    .iter()
                    .filter(|each| each.name == old.name && !known.contains(&each.id))
                    .max_by_key(|each| each.created)
                {
                    Some(new) if all_started_since(new, &starts(&old, None)) => Progress::Reached(
                        format!("{} runs in its place on {}", new.id.short(), new.node_name),
                        Some(new.id.clone()),
                    ),
                    Some(new) => Progress::Waiting(format!("its replacement {} is {}", new.id.short(), new.status)),
                    None => Progress::Waiting("no replacement has been placed".into()),
                },
            )
        }))
}
