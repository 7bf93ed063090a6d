//! What the task itself says: its events, the end of its log, and the answer that its check got.

use super::failing_group::FailingGroup;
use super::inquiry::Inquiry;
use super::{logs, shared};
use crate::client::resources::Keyed;
use crate::client::resources::check_output::CheckOutput;
use crate::client::resources::consul_check_output::ConsulCheckOutput;
use crate::client::resources::log_end::LogEnd;
use crate::diagnosis::jobs::failures::{FailureMode, TaskFailure, is_download, is_well};
use crate::diagnosis::jobs::runs::{Outcome, latest_runs, reported_as};
use crate::diagnosis::jobs::slots::RECOVERED;
use crate::diagnosis::jobs::tasks::described;
use crate::diagnosis::jobs::tasks::has_never_started;
use crate::diagnosis::prelude::*;

pub fn of_tasks<'a>(inquiry: &mut Inquiry<'a>, failing: &FailingGroup<'a>) {
    let TaskFailure { allocation, mode, .. } = sample(inquiry, failing);
    inquiry.found.sample = Some(allocation.id.clone());
    inquiry.errors.extend(failing.leading.event().map(|event| event.message.clone()));
    // An exit that several jobs share is no fault of this one, so only what is wrong now is read.
    let is_shared = shared::exit(&inquiry.cx, failing).is_some();
    let mode = match inquiry.cx.cluster.health_of(inquiry.cx.site, allocation, inquiry.cx.now).problem() {
        Some(UnhealthyReason::CheckFailing(entry, site, _)) if is_shared => FailureMode::Check(entry, site),
        _ if is_shared => return,
        _ => mode,
    };
    match mode {
        FailureMode::Crash(task, event) if event.kind == TaskEventType::Terminated => {
            exit(inquiry, failing, allocation, task, event);
        }
        FailureMode::Crash(task, event) if event.kind == TaskEventType::RestartSignaled => {
            let cx = inquiry.cx;
            let in_consul =
                cx.cluster.registrations(cx.site, &allocation.id).find(|(_, each)| each.health == Health::Critical);
            let has_nomad_checks = cx.site.workload.has_nomad_checks(&allocation.job);
            match in_consul {
                Some((site, entry)) => consul_check(inquiry, site, entry),
                None if has_nomad_checks => nomad_check(inquiry, allocation),
                None => {
                    inquiry.found.missing.push("the check's output: Consul holds none while the task restarts".into());
                }
            }
            log_of_running(inquiry, failing, allocation, task);
            restart_by_check(inquiry, failing, allocation, task, event);
        }
        // The driver, a hook or a template has put its reason into the event, which the finding quotes.
        FailureMode::Crash(task, event) => {
            inquiry.own_error(Some(Fact::Stated));
            if task.started.is_none() && !event.message.starts_with("Template") {
                let next = format!("Fix what the error names. {} never started, so it has no log.", task.name);
                inquiry.found.advice = Some(match event.kind {
                    TaskEventType::FailedValidation => inquiry.edit(next, &failing.job),
                    _ => Advice::new(next, allocation_command(inquiry.cx.site, "alloc status", allocation)),
                });
            }
        }
        FailureMode::Check(entry, site) => {
            match site.id.provider {
                Provider::Nomad => nomad_check(inquiry, allocation),
                Provider::Consul => consul_check(inquiry, site, entry),
            }
            let services = failing.group.iter().flat_map(|group| &group.services);
            let owner = services.filter(|each| each.name == entry.service.name).find_map(|each| each.task.as_ref());
            let main = || {
                allocation.tasks().iter().find(|task| failing.group.is_none_or(|group| group.is_main_task(&task.name)))
            };
            if let Some(task) = owner.and_then(|name| allocation.task(name)).or_else(main) {
                log_of_running(inquiry, failing, allocation, task);
            }
        }
        FailureMode::Waiting(event) => wait(inquiry, failing, allocation, event),
    }
    if let FailureMode::Crash(task, event) = mode {
        exit_by_signal(inquiry, task, event, &failing.job);
    }
}

/// The leading allocation, unless its log cannot be read and another with the same kind of trouble can stand for it.
fn sample<'a>(inquiry: &Inquiry, failing: &FailingGroup<'a>) -> TaskFailure<'a> {
    let site = inquiry.cx.site;
    let key = |failure: &TaskFailure| match failure.mode {
        FailureMode::Crash(task, _) => Some((failure.allocation.id.clone(), task.name.clone())),
        _ => None,
    };
    let has_failed = |key| site.reads.get(&LogEnd::query(key)).is_some_and(|read| read.failure.is_some());
    let leading = failing.leading;
    let mut alike = failing.failures.iter().filter(|each| key(each).is_some() && each.message() == leading.message());
    // Each run and each replacement is a new allocation, and one that was read a moment ago still stands for them.
    let is_fresh = |at: Time| inquiry.cx.now.since(at) < inquiry.repeat_after();
    let read = alike
        .clone()
        .find(|each| key(each).and_then(|key| LogEnd::latest(site, key)).is_some_and(|(at, _)| is_fresh(at)));
    // Where two logs could not be read, that of the next allocation to crash will fare no better.
    let has_just_failed =
        |key| site.reads.get(&LogEnd::query(key)).is_some_and(|read| read.failure.is_some() && is_fresh(read.at));
    let read = read.or(alike.clone().filter(|each| key(each).is_some_and(has_just_failed)).nth(1));
    let other = || {
        alike
            .find(|each| each.allocation.node != leading.allocation.node)
            .filter(|_| key(&leading).is_some_and(has_failed))
    };
    read.or_else(other).copied().unwrap_or(leading)
}

/// The line of its log that says most. An error that a healthy sibling writes too says nothing, and one that is new does.
fn read_log<'a>(
    inquiry: &mut Inquiry<'a>,
    failing: &FailingGroup<'a>,
    allocation: &'a Allocation,
    task: &TaskState,
    changed: Time,
) -> Option<LogQuote> {
    let read = logs::read(inquiry, allocation, &task.name, changed)?;
    inquiry.log = Some(read);
    let Some(log) = read.log else {
        inquiry.rule_out(format!("the log of {} is empty, or ends in data that is not text", task.name));
        return None;
    };

    let (now, what) = (inquiry.cx.now, format!("the log of {} in {}", task.name, described(allocation)));
    let quoting = |pattern: &TaskPattern| LogQuote {
        stream: pattern.stream.clone(),
        line: pattern.example.clone(),
        is_error: true,
        ..log.quote.clone()
    };
    let repeated = log.pattern_like(&log.quote_shape).filter(|pattern| log.quote.is_error && pattern.count >= REPEATS);
    let is_old = |pattern: &TaskPattern| !read.has_begun(pattern, now) && !pattern.may_be_older;
    if task.is_serving()
        && (!log.quote.is_error || repeated.is_some_and(is_old))
        && let Some(new) = read.new_error(now).filter(|new| !new.shape.is_of_a_request())
    {
        return Some(quoting(new));
    }
    let sibling = failing.well.iter().find(|well| well.is_live()).filter(|_| repeated.is_some());
    if let Some(healthy) = sibling.and_then(|sibling| logs::read(inquiry, sibling, &task.name, changed)) {
        let is_shared = |shape: &Shape| healthy.log.is_some_and(|log| log.pattern_like(shape).is_some());
        if is_shared(&log.quote_shape) {
            inquiry.rule_out(format!(
                "the last error in {what}: {}, which is healthy, logs it too",
                healthy.allocation.id.short()
            ));
            let own = log.patterns.iter().rfind(|own| own.shape.is_error() && !own.has_ended && !is_shared(&own.shape));
            return own.map(quoting);
        }
    }
    if !log.quote.is_error {
        inquiry.rule_out(format!("the end of {what} holds no error"));
    }
    Some(log.quote.clone())
}

/// An error about a connection does so only if nothing in the cluster has the address: it is then wrong, or outside.
fn says_what_to_change(inquiry: &Inquiry, error: &str) -> Option<Fact> {
    let class = ErrorClass::of(error);
    let is_foreign = |(host, port): (Text, u16)| inquiry.cx.site.workload.last_holder_of(&host, port).is_none();
    (class.says_what_to_change() || (class.is_of_a_connection() && addresses_in(error).any(is_foreign)))
        .then_some(Fact::SaysWhatToChange(class))
}

fn cite(inquiry: &mut Inquiry, allocation: &Allocation, quote: &LogQuote, is_error: bool) {
    inquiry.note_masking(quote.is_masked_by_shape);
    let (stream, line) = (&quote.stream, inquiry.shown(&quote.line));
    let label = if quote.is_error { stream.to_string() } else { format!("last line of {stream}") };
    inquiry.note(Evidence::quoting(format!("{label} of {}", allocation.id.short()), line.clone()));
    if is_error {
        inquiry.own_error(says_what_to_change(inquiry, &line));
        inquiry.found.reason.get_or_insert_with(|| Evidence::quoting(&**stream, line.clone()));
        inquiry.errors.push(line);
    }
}

fn exit<'a>(
    inquiry: &mut Inquiry<'a>,
    failing: &FailingGroup<'a>,
    allocation: &'a Allocation,
    task: &TaskState,
    event: &TaskEvent,
) {
    let was_killed = event.message.starts_with("Exit Code: 137") || event.message.contains("Signal: 9");
    let is_clean = event.message.starts_with("Exit Code: 0") && !event.message.contains("Signal");
    if let Some(quote) = &read_log(inquiry, failing, allocation, task, event.at) {
        // A process that is killed from outside has no say, so its last error is about something else.
        let is_why = quote.is_error && !was_killed && !event.out_of_memory;
        cite(inquiry, allocation, quote, is_why);
        if is_why && !ErrorClass::of(&quote.line).is_of_a_connection() {
            inquiry.own_error(Some(Fact::ExitsWithError));
        }
        let logs = allocation_command(inquiry.cx.site, &format!("alloc logs -tail -{}", quote.stream), allocation);
        let next = if is_why {
            format!("Fix what {} reports. Its log has the lines around that one.", task.name)
        } else if is_clean {
            format!(
                "Keep {} in the foreground if it starts a daemon. If it is meant to end, it belongs in a batch job.",
                task.name
            )
        } else {
            format!("Read the log of {}.", task.name)
        };
        inquiry.found.advice =
            (!event.out_of_memory).then(|| Advice::new(next, format!("{logs} {}", quoted(&task.name))));
    }
    let note = match () {
        () if event.out_of_memory => {
            let next = format!("Give {} more memory, or find out why it needs more.", task.name);
            inquiry.found.advice = more_memory(&inquiry.cx, failing, task, &next);
            let limit = failing.group.and_then(|group| group.task(&task.name)?.memory_limit);
            let limit = limit.map(|limit| format!(" at its limit of {limit} MB")).unwrap_or_default();
            format!("the kernel killed {}{limit} ({})", task.name, event.message)
        }
        () if was_killed => {
            let limit = allocation.reserved.map(|each| format!(" of {} MB", each.memory)).unwrap_or_default();
            let next = "Look for the OOM killer in the node's kernel log. If it is there, raise the task's memory.";
            let look = || Advice::new(next, allocation_command(inquiry.cx.site, "alloc status -stats", allocation));
            inquiry.found.advice = Some(more_memory(&inquiry.cx, failing, task, next).unwrap_or_else(look));
            inquiry.found.reason = Some(format!("killed from outside, perhaps at its memory limit{limit}").into());
            format!(
                "{} got a SIGKILL that Nomad did not send. Its driver reports no lack of memory, but drivers can miss that",
                task.name
            )
        }
        () if is_clean => format!("{} exits without an error, but Nomad expects it to keep running", task.name),
        () => return,
    };
    inquiry.note(note);
    inquiry.own_error((event.out_of_memory || is_clean).then_some(Fact::Stated));
}

/// `None` if nothing limits the task. A run is changed through its parent.
fn more_memory(cx: &Context, failing: &FailingGroup, task: &TaskState, next: &str) -> Option<Advice> {
    let group = failing.group?;
    let (resource, amount) = group.task(&task.name).filter(|spec| spec.memory_limit.is_some())?.more_memory();
    let action =
        RepairAction::Set(reported_as(cx, &failing.job), group.name.clone(), task.name.clone(), resource, amount);
    Some(Advice::to_repair(next, &cx.site.id, action))
}

/// A shell that starts the program without `exec` takes the signal in its place, and ends.
fn exit_by_signal(inquiry: &mut Inquiry, task: &TaskState, crash: &TaskEvent, job: &Key) {
    let exit = task
        .crashes()
        .filter(|event| event.kind == TaskEventType::Terminated && crash.at.since(event.at) < STABLE_FOR)
        .last();
    let Some((exit, signal)) = exit.and_then(|exit| Some((exit, task.signal_before(exit)?))) else { return };
    // With an error in its log, it is what it was to reload that ended it.
    if inquiry.found.reason.is_some() {
        return;
    }
    inquiry.note(format!("{} ended when Nomad signalled it ({}): {}", task.name, signal.message, exit.message));
    let next = "Have the task handle its change_signal. A wrapper script must exec the program, or pass the signal on.";
    inquiry.found.advice = Some(inquiry.edit(next, job));
    inquiry.own_error(Some(Fact::Stated));
}

fn restart_by_check(
    inquiry: &mut Inquiry,
    failing: &FailingGroup,
    allocation: &Allocation,
    task: &TaskState,
    event: &TaskEvent,
) {
    let started = task.events.iter().rfind(|own| own.kind == TaskEventType::Started && own.at <= event.at);
    let after = started.map(|started| format!(", {} after its start", brief(event.at.since(started.at))));
    inquiry.note(format!("its check_restart block made Nomad restart {}{}", task.name, after.unwrap_or_default()));
    let has_passed = allocation.deployment_healthy == Some(true);
    if failing.group.is_some_and(|group| !group.is_main_task(&task.name)) && has_never_started(&inquiry.cx, allocation)
    {
        inquiry.found.reason = Some(
            format!("the grace of its check_restart ends while {} runs, before any main task has started", task.name)
                .into(),
        );
        inquiry.own_error(Some(Fact::SettingsExplain));
        let next =
            format!("Make check_restart's grace longer than {} and the start of the main task together.", task.name);
        inquiry.found.advice = Some(inquiry.edit(next, &failing.job));
        return;
    } else if !has_passed && inquiry.errors.len() < 2 {
        inquiry.note(format!("{} has never passed its check within the grace, and logs no error", task.name));
        inquiry.own_error(Some(Fact::NeverListened).filter(|_| inquiry.unanswered_check != Some(ErrorClass::TimedOut)));
    }
    inquiry.found.advice = Some(Advice::new(
        format!("Fix what the check reports. If {} is only slow to start, raise check_restart's grace.", task.name),
        allocation_command(inquiry.cx.site, "alloc status", allocation),
    ));
}

/// No task is unwell now. A deployment may have failed all the same, and their events say why it did.
pub fn of_past_failure(inquiry: &mut Inquiry, job: &Key) {
    let cx = inquiry.cx;
    // Nomad itself says why it stopped a run that was drained or evicted.
    if latest_runs(&cx, job).first().is_some_and(|run| run.outcome == Outcome::Failed) {
        inquiry.own_error(Some(Fact::Stated));
    }
    let deployment =
        cx.site.workload.latest_deployment(job).filter(|deployment| deployment.status == DeploymentStatus::Failed);
    let Some(deployment) = deployment else { return };
    let allocations = cx.site.workload.of_job(job);
    let unhealthy = allocations
        .filter(|each| each.deployment_healthy == Some(false) && each.job_version == Some(deployment.job_version));
    let Some(allocation) = unhealthy.min_by_key(|each| each.created) else { return };
    if allocation.tasks.is_none() {
        return inquiry.ask(cx.site, Query::JobAllocations(job.clone()), cx.now, Some("the events of its tasks"));
    }
    let crash = allocation.tasks().iter().filter_map(|task| task.crashes().last()).max_by_key(|event| event.at);
    let verdict = allocation
        .tasks()
        .iter()
        .flat_map(|task| &task.events)
        .find(|event| event.kind == TaskEventType::AllocUnhealthy);
    let Some(event) = crash.or(verdict) else { return };
    inquiry.note(format!("{}: {}", described(allocation), event.message));
    inquiry.found.reason = Some(event.message.to_string().into());
    if crash.is_none() && event.message.contains("healthy_deadline") && is_well(&cx, allocation) {
        inquiry.note("it is healthy now, so it took longer to start than the deadline allows".to_owned());
        inquiry.own_error(Some(Fact::Stated));
        let next = "Raise the group's healthy_deadline, or find out why this version starts slowly.";
        inquiry.found.advice = Some(inquiry.edit(next, job));
    }
}

fn log_of_running<'a>(
    inquiry: &mut Inquiry<'a>,
    failing: &FailingGroup<'a>,
    allocation: &'a Allocation,
    task: &TaskState,
) -> Option<LogQuote> {
    read_log(inquiry, failing, allocation, task, inquiry.cx.now)
        .inspect(|quote| cite(inquiry, allocation, quote, quote.is_error))
}

fn cite_checks(inquiry: &mut Inquiry, quotes: Option<&Vec<CheckQuote>>) {
    for quote in quotes.into_iter().flatten().filter(|quote| !quote.output.is_empty()).take(2) {
        let output = inquiry.shown(&quote.output);
        inquiry.note_masking(quote.is_masked_by_shape);
        inquiry.note(Evidence::quoting(format!("check {}", quote.check), output.clone()));
        inquiry.found.reason.get_or_insert_with(|| Evidence::quoting("the check gets", output.clone()));
        if quote.is_unanswered() {
            inquiry.unanswered_check = Some(ErrorClass::of(&output));
        }
        // The checker's own failure to connect says nothing of what the task needs, or of its node.
        match ErrorClass::of(&output) {
            ErrorClass::Refused if quote.is_unanswered() => {
                inquiry.note("nothing listens at that address".to_owned());
                let sample = inquiry.found.sample.as_ref().and_then(|id| inquiry.cx.site.workload.allocations.get(id));
                // A task that runs and has never listened there has another port or address than its check.
                let has_never = |sample: &Arc<Allocation>| {
                    sample.deployment_healthy != Some(true)
                        && sample.restarts() == 0
                        && inquiry.cx.now.since(sample.created) > RECOVERED
                };
                inquiry.own_error(sample.is_some_and(has_never).then_some(Fact::NeverListened));
            }
            ErrorClass::TimedOut | ErrorClass::NoRoute if quote.is_unanswered() => {}
            _ => {
                inquiry.own_error(says_what_to_change(inquiry, &output));
                inquiry.errors.push(output);
            }
        }
    }
}

fn nomad_check(inquiry: &mut Inquiry, allocation: &Allocation) {
    let what = format!("the check output of {}", described(allocation));
    let quotes = inquiry.read::<CheckOutput>(inquiry.cx.site, allocation.id.clone(), inquiry.cx.now, &what);
    cite_checks(inquiry, quotes);
}

fn consul_check<'a>(inquiry: &mut Inquiry<'a>, datacenter: &'a Site, entry: &Registration) {
    let address = datacenter.catalog_nodes.get(&entry.node).map(|node| node.address.clone()).unwrap_or_default();
    let owner = inquiry.cx.cluster.owner(datacenter, entry);
    let (region, allocation) =
        owner.map(|(region, owner)| (region.id.name.clone(), owner.id.clone())).unwrap_or_default();
    let key = (entry.node.clone(), address, entry.id.clone(), region, allocation);
    let what = format!("the check output of {} on {}", entry.service.name, entry.node);
    let quotes = inquiry.read::<ConsulCheckOutput>(datacenter, key, inquiry.cx.now, &what);
    if quotes.is_some_and(|quotes| !quotes.is_empty() && quotes.iter().all(|quote| quote.output.is_empty())) {
        inquiry
            .found
            .missing
            .push(format!("{what}: its agent did not give it, and the catalog may lack it for five minutes"));
    }
    cite_checks(inquiry, quotes);
}

pub fn of_consul_service(inquiry: &mut Inquiry, service: &Key) {
    let site = inquiry.cx.site;
    if let Some(entry) = site.registry.instances(service).iter().find(|entry| entry.health == Health::Critical) {
        inquiry.found.sample = Some(entry.id.clone());
        consul_check(inquiry, site, entry);
        super::intentions::weigh(inquiry, site, entry, None);
    }
}

fn wait<'a>(
    inquiry: &mut Inquiry<'a>,
    failing: &FailingGroup<'a>,
    allocation: &'a Allocation,
    event: Option<&TaskEvent>,
) {
    // A task that runs before the main ones holds them back for as long as it runs.
    let is_prestart =
        |task: &&TaskState| task.is_serving() && failing.group.is_some_and(|group| !group.is_main_task(&task.name));
    if event.is_some_and(|event| event.kind == TaskEventType::Template || is_download(event)) {
        inquiry.own_error(Some(Fact::Stated));
    } else if let Some(task) = allocation.tasks().iter().find(is_prestart) {
        inquiry.note(format!(
            "{} of {} is running, and its main tasks have yet to start",
            task.name,
            allocation.id.short()
        ));
        // Waiting is no error to the task, but its last line may name what it waits for.
        let last = log_of_running(inquiry, failing, allocation, task).filter(|quote| !quote.is_error);
        inquiry.errors.extend(last.map(|quote| inquiry.shown(&quote.line)));
    } else {
        let needs = failing.group.iter().flat_map(|group| &group.dependencies).filter_map(|each| match each {
            Dependency::Vault => Some(
                "a Vault token, for which a client waits without an event while Vault cannot be reached".to_owned(),
            ),
            Dependency::CsiVolume(name) => {
                Some(format!("the CSI volume {name}, which must be claimed and mounted first"))
            }
            _ => None,
        });
        inquiry.found.evidence.extend(needs.map(|what| format!("before it starts it needs {what}").into()));
    }
}
