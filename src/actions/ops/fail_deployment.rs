//! Fails a job's deployment.

use crate::actions::jobs::{active_deployment, verified_by_deployment};
use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct FailDeployment {
    job: Key,
}

#[async_trait]
impl Action for FailDeployment {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "fail-deployment"])
    }

    fn remedy(&self) -> Option<Remedy> {
        Some(Remedy::FailDeployment)
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let job = &self.job;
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
        Ok(verified_by_deployment(draft, region, deployment, |now, newer| {
            newer || now.status == DeploymentStatus::Failed
        }))
    }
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
