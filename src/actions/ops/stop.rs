//! Stops a job, without purging it.

use futures_util::future::BoxFuture;

use crate::actions::definition::{ActCommand, CommandLine, Definition};
use crate::actions::finder::Finder;
use crate::actions::impact::remaining;
use crate::actions::intent::{Action, Intent, Permission};
use crate::actions::jobs::{current_spec, job_argument};
use crate::actions::menu::Menu;
use crate::actions::planned_step::{PlannedStep, Progress};
use crate::actions::{ActionRunner, Result, require};
use crate::api::writes;
use crate::guard::Write;
use crate::model::{Key, SiteId, counted, seconds};

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct Stop {
    job: Key,
}

impl Action for Stop {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "deregister-job", "purge-job"])
    }

    fn plan<'a>(&'a self, runner: &'a ActionRunner, intent: &'a Intent) -> BoxFuture<'a, Result<PlannedStep>> {
        Box::pin(plan(self, runner, intent))
    }
}

async fn plan(action: &Stop, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
    let site = &intent.site;
    let job = &action.job;
    let region = runner.region(site)?;
    let spec = current_spec(&region, job).await?;
    require!(!spec.job.stopped, "{job} is already stopped");
    let allocations = region.job_allocations(job).await?.rows;
    let (_, warnings) = remaining(runner, site, &allocations).await?;
    let running = counted(allocations.iter().filter(|each| each.is_running()).count(), "running allocation");
    Ok(PlannedStep::new(
        site,
        format!("stop {job}"),
        &job.name,
        format!("All of its {running} stop. The job is kept, and can be started again."),
    )
    .sending(request(site, job))
    .undone_by(["start".into(), job_argument(job)])
    .warning(warnings)
    .resting_on(spec.job.spec_index)
    .taking_up_to(seconds(120))
    .verified_by((region, job.clone()), |(region, job), _| async move {
        let running = region.job_allocations(&job).await?.rows.iter().filter(|each| each.is_running()).count();
        let stopped = current_spec(&region, &job).await?.job.stopped;
        Ok(Progress::when(stopped && running == 0, format!("{running} still run")))
    }))
}

fn request(site: &SiteId, job: &Key) -> Write {
    writes::delete(site, &["job", &job.name], Some(&job.namespace))
}

fn offers(menu: &mut Menu) {
    if let Some(job) = menu.active_job().map(|job| job.key.clone()) {
        menu.add("stop the job", Stop { job });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Stop a job, without purging it
    Stop { job: String },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Stop { job } = self;
        find.job(&job, |job| Stop { job })
    }
}
