//! Fails a job's deployment.

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::actions::definition::{ActCommand, CommandLine, Definition};
use crate::actions::finder::Finder;
use crate::actions::impact::last_instance;
use crate::actions::intent::{Action, Intent, Permission};
use crate::actions::jobs::{active_deployment, verified_by_deployment};
use crate::actions::menu::Menu;
use crate::actions::planned_step::PlannedStep;
use crate::actions::{ActionRunner, Result};
use crate::analysis::rule::Remedy;
use crate::api::writes;
use crate::guard::Write;
use crate::model::{Deployment, DeploymentStatus, Key, SiteId};

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct FailDeployment {
    job: Key,
}

impl Action for FailDeployment {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "fail-deployment"])
    }

    fn remedy(&self) -> Option<Remedy> {
        Some(Remedy::FailDeployment)
    }

    fn plan<'a>(&'a self, runner: &'a ActionRunner, intent: &'a Intent) -> BoxFuture<'a, Result<PlannedStep>> {
        Box::pin(plan(self, runner, intent))
    }
}

async fn plan(action: &FailDeployment, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
    let site = &intent.site;
    let job = &action.job;
    let region = runner.region(site)?;
    let deployment = active_deployment(&region, job).await?;
    let state = runner.read_health(site, &[job].into(), None).await?;
    let (canaries, staying): (Vec<_>, Vec<_>) = state.serving(job).into_iter().partition(|each| each.canary);
    let alone = canaries.iter().filter(|canary| !staying.iter().any(|other| other.group == canary.group));
    let then =
        if deployment.reverts { "the job reverts to its last stable version" } else { "the job stays on this version" };
    let impact =
        format!("The rollout and its canaries stop, and {then}. {} remain.", state.tally(&staying, "instance"));
    let draft = PlannedStep::new(
        site,
        format!("fail the deployment of version {} of {job}", deployment.job_version),
        &job.name,
        impact,
    );
    let draft =
        draft.sending(request(site, &deployment)).warning(alone.map(|canary| last_instance(job, &canary.group)));
    Ok(verified_by_deployment(draft, region, deployment, |now, newer| newer || now.status == DeploymentStatus::Failed))
}

fn request(site: &SiteId, deployment: &Deployment) -> Write {
    writes::put(site, &["deployment", "fail", &deployment.id], Some(&deployment.job.namespace), Value::Null)
}

fn offers(menu: &mut Menu) {
    if let Some(job) = menu.deployment().map(|each| each.job.clone()) {
        menu.add("fail the deployment", FailDeployment { job });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Fail a job's deployment
    FailDeployment { job: String },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::FailDeployment { job } = self;
        find.job(&job, |job| FailDeployment { job })
    }
}
