//! Pauses a job's deployment, or resumes it.

use crate::actions::jobs::{active_deployment, verified_by_deployment};
use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
struct PauseDeployment {
    job: Key,
    pauses: bool,
}

fn is_paused(deployment: &Deployment) -> bool {
    deployment.status == DeploymentStatus::Paused
}

#[async_trait]
impl Action for PauseDeployment {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "pause-deployment"])
    }

    fn followed(&self) -> Option<ObjectRef> {
        (!self.pauses).then(|| ObjectRef::job(&self.job))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (site, job, region) = (&intent.site, &self.job, runner.region(&intent.site)?);
        let deployment = active_deployment(&region, job).await?;
        require!(is_paused(&deployment) != self.pauses, "the deployment of {job} is already {}", deployment.status);
        let (verb, inverse, impact) = if self.pauses {
            (
                "pause",
                "resume",
                "What runs stays. Until it is resumed, Nomad places nothing for the job, not even replacements.",
            )
        } else {
            ("resume", "pause", "The rollout goes on by the job's own update rules.")
        };
        let (version, body) = (deployment.job_version, json!({"DeploymentID": deployment.id, "Pause": self.pauses}));
        let title = format!("{verb} the deployment of version {version} of {job}");
        let draft = PlannedStep::new(site, title, &job.name, impact.into())
            .sending(writes::put(site, &["deployment", "pause", &deployment.id], Some(&job.namespace), body))
            .undone_by([format!("{inverse}-deployment"), job_argument(job)]);
        if self.pauses {
            return Ok(verified_by_deployment(draft, region, deployment, |now, newer| !newer && is_paused(now)));
        }
        let rollout = deploy(&region.job_history(job).await?.1, current_spec(&region, job).await?, version);
        Ok(verified_by_deployment(draft.making(Change::Deploy(rollout)), region, deployment, |now, _| !is_paused(now)))
    }
}

fn offers(menu: &mut Menu) {
    if let Some(deployment) = menu.deployment() {
        let pauses = !is_paused(deployment);
        let label = if pauses { "pause the deployment" } else { "resume the deployment" };
        menu.add(label, PauseDeployment { job: deployment.job.clone(), pauses });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Pause a job's deployment
    PauseDeployment { job: String },
    /// Resume a job's paused deployment
    ResumeDeployment { job: String },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let pauses = matches!(self, Self::PauseDeployment { .. });
        let (Self::PauseDeployment { job } | Self::ResumeDeployment { job }) = self;
        find.job(&job, |job| PauseDeployment { job, pauses })
    }
}
