//! What a new value does to the tasks whose templates read it: the plan's account, and the wait for them.

use std::collections::BTreeMap;

use crate::actions::planned_step::{PlannedStep, Progress};
use crate::actions::prelude::*;
use crate::diagnosis::jobs::readers::{Reader, readers_of};
use crate::diagnosis::jobs::tasks::described;
use crate::diagnosis::jobs::waits::{Wait, is_held_back};
use crate::diagnosis::placement::prediction::Change;
use crate::diagnosis::placement::prediction::agreement::RUNS_FOR;

const READERS_NAMED: usize = 12;
/// By default a client renders a file once its data has been unchanged for five seconds.
const RENDERED_WITHIN: Duration = seconds(6);

fn effect(reader: &Reader) -> String {
    let (file, count) = (reader.file, reader.allocations.len());
    let allocations = counted(count, "allocation");
    let when = match () {
        () if count == 1 => String::new(),
        () if file.splay <= seconds(10) => format!(", all at once (its splay is {})", brief(file.splay)),
        () => format!(", each at a random time within {} and without regard to the others", brief(file.splay)),
    };
    let what = match &*file.change_mode {
        _ if count == 0 => "reads it when it next runs".into(),
        "noop" => format!("gets a new file in {allocations}, and is not told"),
        "signal" => format!("is signalled in {allocations}{when}"),
        "script" => format!("runs its change_script in {allocations}{when}"),
        _ => format!("restarts in {allocations}{when}"),
    };
    format!("{} {what}", reader.name())
}

/// `is_stored` reads the value back. An intent that is followed then also waits for the tasks.
pub fn planned_for_readers<F: Future<Output = Result<bool>> + Send + 'static>(
    mut draft: PlannedStep,
    runner: &ActionRunner,
    intent: &Intent,
    object: &ObjectRef,
    is_stored: impl Fn() -> F + Send + Sync + 'static,
) -> PlannedStep {
    let observation = runner.latest();
    let readers =
        observation.site(&intent.site).map(|(cluster, site)| readers_of(cluster, site, object)).unwrap_or_default();
    let effects = readers.iter().take(READERS_NAMED).map(effect);
    let rest = (readers.len() > READERS_NAMED).then(|| format!("{} more read it", readers.len() - READERS_NAMED));
    let effects = effects.chain(rest).collect::<Vec<_>>().join("; ");
    let effects = if effects.is_empty() {
        "No watched job has a template that names it".into()
    } else {
        format!("If its file changes, {effects}")
    };
    draft.step.impact =
        format!("{} {effects}. Readers that build the name as they run are not seen.", draft.step.impact);

    let told = || readers.iter().filter(|reader| reader.file.change_mode != "noop");
    if let Some(first) = told().next() {
        draft.step.region = first.region.id.clone();
    }
    let restarting =
        told().filter(|reader| reader.file.change_mode == "restart" && reader.region.id == draft.step.region);
    let restarting: BTreeSet<(&Key, &Text)> =
        restarting.flat_map(|reader| &reader.allocations).map(|each| (&each.job, &each.id)).collect();
    // Nomad does not wait for one before it restarts the next, so all may be out together.
    for change in [Change::Withdraw, Change::Readmit] {
        draft.changes.extend(restarting.iter().map(|(job, id)| change((*job).clone(), (*id).clone())));
    }
    let jobs: BTreeSet<_> = readers.iter().map(|reader| (reader.region.id.clone(), reader.job.clone())).collect();
    draft.aftermath.cured = jobs.into_iter().collect();

    let mut watch = ReaderWatch {
        runner: runner.clone(),
        groups: BTreeMap::new(),
        held_back: BTreeSet::new(),
        all_told: (runner.clock)() + RENDERED_WITHIN + told().map(|reader| reader.file.splay).max().unwrap_or_default(),
    };
    for reader in told().filter(|reader| !reader.allocations.is_empty()) {
        watch
            .groups
            .entry(reader.region.id.clone())
            .or_default()
            .insert((reader.job.clone(), reader.group.name.clone()));
        let held =
            reader.allocations.iter().filter(|each| is_held_back(&reader.region.workload, each, observation.now));
        watch.held_back.extend(held.map(|each| each.id.clone()));
    }
    let longest = told().map(|reader| reader.group.update.healthy_deadline.saturating_add(reader.file.splay)).max();
    let (waits, time_limit) = (intent.is_followed, longest.unwrap_or_default().saturating_add(draft.time_limit));
    draft.taking_up_to(time_limit).verified_by(Arc::new(watch), move |watch, _| {
        let is_stored = is_stored();
        async move {
            Ok(match () {
                () if !is_stored.await? => Progress::Failed("it has another value again".into()),
                () if watch.groups.is_empty() => Progress::Reached("it has the new value".into(), None),
                () if waits => watch.progress().await?,
                () => {
                    Progress::Reached("it has the new value; this did not wait for the tasks that read it".into(), None)
                }
            })
        }
    })
}

struct ReaderWatch {
    runner: ActionRunner,
    groups: BTreeMap<SiteId, BTreeSet<(Key, Text)>>,
    /// The allocations that sat out a delay already.
    held_back: BTreeSet<Text>,
    /// When every file is rendered, and the longest splay has passed.
    all_told: Time,
}

impl ReaderWatch {
    async fn progress(&self) -> Result<Progress> {
        let (mut healthy, mut waits, mut unsettled) = (0, BTreeSet::new(), None);
        for (site, groups) in &self.groups {
            let state = self.runner.read_health(site, &groups.iter().map(|(job, _)| job).collect(), None).await?;
            let (workload, now) = (&state.region.workload, state.now);
            let all =
                groups.iter().flat_map(|(job, group)| workload.of_job(job).filter(move |each| each.group == *group));
            for allocation in all.filter(|each| each.is_wanted() || each.awaits_replacement()) {
                let health = state.health(allocation);
                let standing = || format!("{} is {}", described(allocation), health.describe(&state.region));
                let crashes =
                    allocation.tasks().iter().flat_map(TaskState::crashes).filter(|crash| crash.at > self.all_told);
                let is_held = is_held_back(workload, allocation, now);
                let started = allocation.tasks().iter().filter_map(|task| task.started).max().unwrap_or(now);
                if is_held && self.held_back.contains(&allocation.id) {
                    let wait = Wait::of(workload, &allocation.job, now).map(|wait| wait.sentence(now));
                    waits.insert(wait.unwrap_or_else(|| format!("Nomad has given up on {}", allocation.name)));
                } else if is_held || crashes.count() > 1 {
                    return Ok(Progress::Failed(format!("it has the new value, but {}", standing())));
                } else if !matches!(
                    health,
                    AllocationHealth::Healthy | AllocationHealth::Unknown(UnknownReason::NotWatched(_))
                ) {
                    unsettled = Some(standing());
                } else if now.since(started.max(self.all_told)) < RUNS_FOR {
                    unsettled.get_or_insert_with(|| format!("its readers must stay healthy for {}", brief(RUNS_FOR)));
                } else {
                    healthy += 1;
                }
            }
        }
        let healthy =
            (healthy > 0).then(|| format!("{} of its readers stayed healthy", counted(healthy, "allocation")));
        Ok(unsettled.map_or_else(
            || {
                let parts: Vec<String> =
                    ["it has the new value".into()].into_iter().chain(healthy).chain(waits).collect();
                Progress::Reached(parts.join("; "), None)
            },
            Progress::Waiting,
        ))
    }
}
