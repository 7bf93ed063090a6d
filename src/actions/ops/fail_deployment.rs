//! Fails a job's deployment.

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::actions::definition::{ActCommand, CommandLine, Definition};
use crate::actions::finder::Finder;
use crate::actions::intent::{Action, Intent, Permission};
use crate::actions::jobs::{active_deployment, verified_by_deployment};
use crate::actions::menu::Menu;
use crate::actions::planned_step::PlannedStep;
use crate::actions::{ActionRunner, Result};
use crate::client::api::writes;
use crate::client::guard::Write;
use crate::cluster::{Deployment, DeploymentStatus, Key, SiteId};
use crate::diagnosis::placement::prediction::Change;
use crate::diagnosis::rule::Remedy;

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
    let impact = if deployment.reverts {
        "The rollout and its canaries stop, and the job reverts to its last stable version."
    } else {
        "The rollout and its canaries stop. The job stays on this version, which any replacement may get until you revert it."
    };
    let draft = PlannedStep::new(
        site,
        format!("fail the deployment of version {} of {job}", deployment.job_version),
        &job.name,
        impact.into(),
    );
    let draft = draft.sending(request(site, &deployment)).making(Change::FailDeployment(job.clone()));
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
