//! Ends the wait of a job's allocations that sit out a restart delay or a reschedule delay.

use super::reschedule;
use crate::actions::jobs::fate_of_local_files;
use crate::actions::ops::prelude::*;
use crate::diagnosis::jobs::waits::{Wait, next_try};

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

/// Of one plan that goes through a job.
pub const MOST_ALLOCATIONS: usize = 200;
/// Each is a request and an evaluation.
const MOST_STOPPED: usize = 100;

#[derive(Clone, Debug)]
pub struct Retry {
    pub job: Key,
}

pub fn waits(workload: &Workload, allocation: &Allocation, now: Time) -> bool {
    allocation.awaits_replacement() || next_try(workload, allocation, now).is_some()
}

#[async_trait]
impl Action for Retry {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["alloc-lifecycle", "submit-job"])
    }

    fn most_steps(&self) -> usize {
        MOST_ALLOCATIONS
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (site, job, region) = (&intent.site, &self.job, runner.region(&intent.site)?);
        let spec = current_spec(&region, job).await?;
        require!(!spec.job.stopped, "{job} is stopped; start it");
        require!(
            spec.job.is_long_running(),
            "a batch job's work is not run again from here; reschedule its allocation"
        );
        let state = runner.read_health(site, &[job].into(), None).await?;
        let workload = &state.region.workload;
        let mut waiting: Vec<&Allocation> =
            workload.of_job(job).map(AsRef::as_ref).filter(|each| waits(workload, each, state.now)).collect();
        waiting.sort_by_key(|each| &each.id);
        require!(!waiting.is_empty(), "no allocation of {job} waits for its next try");
        let groups: BTreeSet<&Text> = waiting.iter().map(|each| &each.group).collect();
        let (failed, mut delayed): (Vec<&Allocation>, Vec<&Allocation>) =
            waiting.iter().partition(|each| each.awaits_replacement());
        let left = delayed.drain(MOST_STOPPED.min(delayed.len())..).len();

        let stored = region.raw(&ObjectRef::job(job)).await?;
        let files = groups.iter().map(|group| format!("In {group}, {}.", fate_of_local_files(&stored, group)));
        let impact = [
            (!delayed.is_empty()).then(|| {
                let count = counted(delayed.len(), "allocation");
                format!(
                    "Nomad does not restart a task that waits, so this stops {count} at once, and new ones are placed."
                )
            }),
            (!failed.is_empty()).then(|| format!("Nomad replaces {} now.", counted(failed.len(), "failed allocation"))),
            (left > 0).then(|| format!("{left} more go on waiting, for another retry.")),
        ];
        let impact = impact.into_iter().flatten().chain(files).collect::<Vec<_>>().join(" ");
        let title = format!(
            "replace {} of {job}, without waiting for the next try",
            counted(failed.len() + delayed.len(), "allocation")
        );
        let mut draft = PlannedStep::new(site, title, &job.name, impact).resting_on(spec.job.spec_index);
        draft.step.part_of = Some(job.name.clone());
        for allocation in &delayed {
            draft = draft
                .sending(reschedule::request(site, allocation))
                .making(Change::Reschedule(job.clone(), allocation.id.clone()));
        }
        if !delayed.is_empty() {
            runner.require_in_nomad(site, Permission::Namespace(job, &["alloc-lifecycle"])).await?;
        }
        // Nomad does not replace a stopped system allocation until its job is evaluated again.
        if !failed.is_empty() || spec.job.kind == JobType::System {
            runner.require_in_nomad(site, Permission::Namespace(job, &["submit-job", "evaluate-job"])).await?;
            draft = draft.sending(writes::evaluate(site, job, !failed.is_empty()));
        }
        draft = draft.awaiting_health_of(&spec.groups);
        if !failed.is_empty() {
            let (history, version) = (region.job_history(job).await?.1, spec.version);
            draft = draft.making(Change::Evaluate(deploy(&history, spec, version)));
        }
        let stopped: Vec<Text> = delayed.iter().map(|each| each.id.clone()).collect();
        Ok(draft.verified_by((region, job.clone(), stopped), |(region, job, stopped), _| async move {
            let all = region.job_allocations(&job).await?.rows;
            let left = all.iter().filter(|each| each.is_wanted() && stopped.contains(&each.id)).count();
            Ok(Progress::when(left == 0, format!("{left} have yet to be told to stop")))
        }))
    }
}

fn offers(menu: &mut Menu) {
    let now = (menu.runner.clock)();
    let job = menu.active_job().filter(|job| job.is_long_running());
    if let Some(wait) = job.and_then(|job| Wait::of(&menu.site.workload, &job.key, now)) {
        menu.add(LABEL, Retry { job: wait.job });
    }
}

pub const LABEL: &str = "try again now, by replacing what waits";

#[derive(clap::Subcommand)]
enum Command {
    /// Replace a job's allocations that wait for their next try, all at once
    Retry { job: String },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Retry { job } = self;
        find.job(&job, |job| Retry { job })
    }
}
