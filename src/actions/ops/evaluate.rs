//! Has the scheduler look at a job again.

use futures_util::future::BoxFuture;
use serde_json::json;

use crate::actions::definition::{ActCommand, CommandLine, Definition};
use crate::actions::finder::Finder;
use crate::actions::intent::{Action, Intent, Permission};
use crate::actions::jobs::current_spec;
use crate::actions::menu::Menu;
use crate::actions::planned_step::{PlannedStep, Progress};
use crate::actions::{ActionRunner, Refusal, Result, require};
use crate::api::writes;
use crate::guard::Write;
use crate::model::{Key, SiteId};

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct Evaluate {
    job: Key,
}

impl Action for Evaluate {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "evaluate-job"])
    }

    fn plan<'a>(&'a self, runner: &'a ActionRunner, intent: &'a Intent) -> BoxFuture<'a, Result<PlannedStep>> {
        Box::pin(plan(self, runner, intent))
    }
}

async fn plan(action: &Evaluate, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
    let site = &intent.site;
    let job = &action.job;
    let region = runner.region(site)?;
    let spec = current_spec(&region, job).await?;
    require!(!spec.job.is_parent, "{job} only launches other jobs, and is not scheduled itself");
    let impact = "The scheduler places what is missing, and carries on any rollout that had stalled.".into();
    Ok(PlannedStep::new(site, format!("evaluate {job}"), &job.name, impact)
        .sending(request(site, job))
        .resting_on(spec.job.spec_index)
        .verified_by(region, |region, reply| async move {
            let id = reply["EvalID"].as_str().ok_or_else(|| Refusal("the reply named no evaluation".into()))?;
            let evaluation = region.evaluation(id).await?.unwrap_or_default();
            Ok(Progress::when(
                evaluation.is_finished(),
                format!("evaluation {} is {}", evaluation.id.short(), evaluation.status),
            ))
        }))
}

fn request(site: &SiteId, job: &Key) -> Write {
    writes::on_job(site, job, "evaluate", json!({"JobID": job.name}))
}

fn offers(menu: &mut Menu) {
    if let Some(job) = menu.active_job().filter(|job| !job.is_parent).map(|job| job.key.clone()) {
        menu.add("evaluate the job", Evaluate { job });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Have the scheduler look at a job again
    Evaluate { job: String },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Evaluate { job } = self;
        find.job(&job, |job| Evaluate { job })
    }
}
