//! Restart, signal, exec and reschedule.

use super::remaining;
use crate::actions::health::HealthGate;
use crate::actions::planned_step::{PlannedStep, Progress};
use crate::actions::{ActionRunner, Intent, Refusal, Result, require};
use crate::api::nomad::Region;
use crate::api::writes;
use crate::model::{Allocation, Reach, SiteId, TaskEventType, TaskStatus, Text, Time, quoted, seconds};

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
    let tasks = allocation
        .tasks()
        .iter()
        .filter(|task| task.state == TaskStatus::Running && only.is_none_or(|name| task.name == *name));
    tasks.map(|task| (task.name.clone(), task.started)).collect()
}

fn all_started_since(allocation: &Allocation, before: &[(Text, Option<Time>)]) -> bool {
    before.iter().all(|(name, earlier)| allocation.task(name).is_some_and(|task| task.started != *earlier))
}

pub async fn restart(runner: &ActionRunner, intent: &Intent, id: &Text, task: Option<&Text>) -> Result<PlannedStep> {
    let (site, region) = (&intent.site, runner.region(&intent.site)?);
    let allocation = read_running(&region, id).await?;
    let before = starts(&allocation, task);
    require!(!before.is_empty(), "{} runs no such task", allocation.name);
    let delay = region.allocation(id).await?.1.and_then(|spec| Some(spec.group(&allocation.group)?.shutdown_delay));
    let (left, warnings) = remaining(runner, site, std::slice::from_ref(&allocation)).await?;
    let gate = HealthGate::new(runner, intent, &allocation).await?;
    let verb = task.map_or("restart".into(), |task| format!("restart the task {task} of"));
    let impact = format!("It stops and starts again in place. {left} {}", gate.promise());
    Ok(PlannedStep::new(site, title(&verb, &allocation), id.short(), impact)
        .sending(writes::restart(site, &allocation, task, delay.unwrap_or_default()))
        .warning(warnings)
        .resting_on(&before)
        .taking_up_to(gate.deadline())
        .verified_by((region, gate, id.clone(), before), |(region, gate, id, before), _| async move {
            let allocation = read(&region, &id).await?;
            if allocation.is_wanted() && !all_started_since(&allocation, &before) {
                let latest = allocation.latest_event().map(|event| format!(": {}", event.message)).unwrap_or_default();
                return Ok(Progress::Waiting(format!("it has not started again{latest}")));
            }
            gate.progress(&id, "it").await
        }))
}

pub async fn signal(runner: &ActionRunner, intent: &Intent, id: &Text, signal: &Text) -> Result<PlannedStep> {
    let upper = signal.to_uppercase();
    let name = upper.trim_start_matches("SIG");
    require!(SIGNALS.contains(&name), "{signal:?} is not one of the signals {}", SIGNALS.join(", "));
    let (site, region) = (&intent.site, runner.region(&intent.site)?);
    let allocation = read_running(&region, id).await?;
    let (left, warnings) = remaining(runner, site, std::slice::from_ref(&allocation)).await?;
    let gate = if intent.is_one_of_several { Some(HealthGate::new(runner, intent, &allocation).await?) } else { None };
    let last_signal = |allocation: &Allocation| {
        allocation
            .tasks()
            .iter()
            .flat_map(|task| &task.events)
            .filter(|event| event.kind == TaskEventType::Signaling)
            .map(|event| event.at)
            .max()
    };
    let promise = gate.as_ref().map(|gate| format!(" {}", gate.promise())).unwrap_or_default();
    let impact = format!("Every task gets it, and one that does not handle it exits. {left}{promise}");
    Ok(PlannedStep::new(site, title(&format!("send SIG{name} to"), &allocation), id.short(), impact)
        .sending(writes::signal(site, &allocation, &format!("SIG{name}")))
        .warning(warnings)
        .taking_up_to(gate.as_ref().map_or(seconds(30), HealthGate::deadline))
        .verified_by(
            (region, gate, id.clone(), last_signal(&allocation)),
            move |(region, gate, id, before), _| async move {
                let recorded = last_signal(&read(&region, &id).await?) > before;
                match gate {
                    Some(gate) if recorded => gate.progress(&id, "it").await,
                    _ => Ok(Progress::when(
                        recorded,
                        format!("the client has {}recorded the signal", if recorded { "" } else { "not " }),
                    )),
                }
            },
        ))
}

pub async fn exec(runner: &ActionRunner, site: &SiteId, id: &Text, task: &Text, command: &str) -> Result<PlannedStep> {
    let allocation = read_running(&runner.region(site)?, id).await?;
    require!(!starts(&allocation, Some(task)).is_empty(), "the task {task} of {} is not running", allocation.name);
    // An image may have no shell, so a command is handed to one only if it needs it.
    let is_plain = |word: &str| quoted(word) == word;
    let words: Vec<&str> = command.split_whitespace().collect();
    let words = if words.iter().copied().all(is_plain) { words } else { vec!["/bin/sh", "-c", command] };
    let impact = "It runs with the task's own rights. The audit log takes the command and its exit status, \
                  but not what is typed. ctrl-] hangs up.";
    let title = title(&format!("run {command} in the task {task} of"), &allocation);
    Ok(PlannedStep::new(site, title, id.short(), impact.into()).sending(writes::exec(site, &allocation, task, &words)))
}
pub async fn reschedule(runner: &ActionRunner, intent: &Intent, id: &Text) -> Result<PlannedStep> {
    let (site, region) = (&intent.site, runner.region(&intent.site)?);
    let allocation = read(&region, id).await?;
    require!(allocation.is_wanted(), "{} has already ended, or been told to", allocation.name);
    let (left, warnings) = remaining(runner, site, std::slice::from_ref(&allocation)).await?;
    let gate = HealthGate::new(runner, intent, &allocation).await?;
    let known: Vec<Text> =
        region.job_allocations(&allocation.job).await?.rows.into_iter().map(|each| each.id).collect();
    let impact = format!(
        "It stops, and a new allocation is placed wherever there is room; its local files are lost. {left} {}",
        gate.promise()
    );
    Ok(PlannedStep::new(site, title("reschedule", &allocation), id.short(), impact)
        .sending(writes::reschedule(site, &allocation))
        .warning(warnings)
        .resting_on(allocation.job_version)
        .taking_up_to(gate.deadline())
        .verified_by((region, gate, allocation, known), |(region, gate, old, known), _| async move {
            let all = region.job_allocations(&old.job).await?.rows;
            let replacements = all.iter().filter(|each| each.name == old.name && !known.contains(&each.id));
            let Some(new) = replacements.max_by_key(|each| each.created) else {
                return Ok(Progress::Waiting("no replacement has been placed".into()));
            };
            Ok(
                match gate
                    .progress(&new.id, &format!("its replacement {} on {}", new.id.short(), new.node_name))
                    .await?
                {
                    Progress::Reached(state, _) => Progress::Reached(state, Some(new.id.clone())),
                    other => other,
                },
            )
        }))
}
