//! Stops a job, without purging it.

use crate::actions::jobs::vault_refusal;
use crate::actions::ops::prelude::*;
use crate::client::api::nomad::is_misrouted;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

/// Each is a request of its own.
const MOST_RUNS: usize = 50;

#[derive(Clone, Debug)]
pub struct Stop {
    pub job: Key,
    pub keeps_runs: bool,
}

#[async_trait]
impl Action for Stop {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "deregister-job", "purge-job"])
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let job = &self.job;
        let region = runner.region(site)?;
        let spec = current_spec(&region, job).await?;
        require!(!spec.job.stopped, "{job} is already stopped");
        let mut runs = if spec.job.is_parent { region.runs_of(job).await? } else { Vec::new() };
        runs.retain(|run| run.parent.as_ref() == Some(&job.name) && !run.is_dead() && !run.stopped);
        let unfinished = counted(runs.len(), "unfinished run");
        require!(
            self.keeps_runs || runs.len() <= MOST_RUNS,
            "{job} has {unfinished}, and one plan stops at most {MOST_RUNS}; --keep-runs lets them end by themselves"
        );
        let left_going =
            (self.keeps_runs && !runs.is_empty()).then(|| format!("The runs of {job} that have begun go on."));
        let stopped: Vec<Key> = std::iter::once(job.clone())
            .chain(runs.into_iter().filter(|_| !self.keeps_runs).map(|run| run.key))
            .collect();

        let history = region.job_history(job).await?.1;
        let refusal = vault_refusal(&region, &history, &spec).await;
        let what = match () {
            () if !spec.job.is_parent => "All of its allocations stop.".to_owned(),
            () if stopped.len() > 1 => format!("It launches no more runs, and its {unfinished} will be stopped."),
            () => "It launches no more runs.".to_owned(),
        };
        let impact =
            format!("{what} The job is kept{}.", if refusal.is_none() { ", and can be started again" } else { "" });
        let first = match history.job(spec.version).filter(|_| is_misrouted(job)) {
            Some(stored) => {
                let mut stored = stored.clone();
                stored["Stop"] = true.into();
                writes::register(site, &spec, stored, None, format!("version {} with Stop set", spec.version))
            }
            None => request(site, job),
        };
        let mut draft =
            PlannedStep::new(site, format!("stop {job}"), &job.name, impact).sending(first).warning(left_going);
        draft = stopped.iter().skip(1).fold(draft, |draft, run| draft.sending(request(site, run)));
        draft = match refusal {
            Some(_) => draft.warning([format!(
                "This console cannot start {job} again: Nomad wants a Vault token for that, or refuses the job."
            )]),
            None => draft.undone_by(["start".into(), job_argument(job)]),
        };
        let draft = draft.making(Change::Stop(job.clone())).resting_on(spec.job.spec_index).taking_up_to(seconds(120));
        Ok(draft.verified_by((region, stopped), |(region, stopped), _| async move {
            let (mut running, mut are_stopped) = (0, true);
            for job in &stopped {
                running += region.job_allocations(job).await?.rows.iter().filter(|each| each.is_running()).count();
                are_stopped &= current_spec(&region, job).await?.job.stopped;
            }
            let state = if are_stopped {
                format!("{running} of its allocations still run")
            } else {
                "it is not stopped".into()
            };
            Ok(Progress::when(are_stopped && running == 0, state))
        }))
    }
}

fn request(site: &SiteId, job: &Key) -> Write {
    writes::delete(site, &["job", &job.name], Some(&job.namespace))
}

fn offers(menu: &mut Menu) {
    if let Some(job) = menu.active_job().map(|job| job.key.clone()) {
        menu.add("stop the job", Stop { job, keeps_runs: false });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Stop a job, without purging it
    Stop {
        job: String,
        /// Let the runs of a periodic or parameterized job that have begun go on
        #[arg(long)]
        keep_runs: bool,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Stop { job, keep_runs } = self;
        find.job(&job, |job| Stop { job, keeps_runs: keep_runs })
    }
}
