//! Promotes the canaries of a job's deployment.

use crate::actions::jobs::{active_deployment, verified_by_deployment};
use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct Promote {
    pub job: Key,
}

#[async_trait]
impl Action for Promote {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "promote-deployment"])
    }

    fn followed(&self) -> Option<ObjectRef> {
        Some(ObjectRef::job(&self.job))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let job = &self.job;
        let region = runner.region(site)?;
        let deployment = active_deployment(&region, job).await?;
        require!(deployment.awaits_promotion, "the deployment of {job} has no canaries to promote");
        let (mut versions, history) = region.job_history(job).await?;
        let mut canaries =
            region.job_allocations(job).await?.rows.into_iter().filter(|each| each.canary && each.is_wanted());
        require!(
            deployment.canaries_healthy && canaries.all(|each| each.deployment_healthy == Some(true)),
            "not all canaries of {job} are placed and healthy"
        );
        versions.retain(|each| each.version == deployment.job_version);
        let spec = versions
            .pop()
            .ok_or_else(|| Refusal(format!("Nomad no longer keeps version {} of {job}", deployment.job_version)))?;
        let change = Change::Promote(deploy(&history, spec, deployment.job_version));
        let impact = "The canaries stay, and the older allocations are replaced by the job's own update rules.".into();
        let draft =
            PlannedStep::new(site, format!("promote version {} of {job}", deployment.job_version), &job.name, impact)
                .making(change);
        Ok(verified_by_deployment(draft.sending(request(site, &deployment)), region, deployment, |now, newer| {
            !newer && !now.awaits_promotion
        }))
    }
}

fn request(site: &SiteId, deployment: &Deployment) -> Write {
    let body = json!({"DeploymentID": deployment.id, "All": true});
    writes::put(site, &["deployment", "promote", &deployment.id], Some(&deployment.job.namespace), body)
}

fn offers(menu: &mut Menu) {
    if let Some(job) = menu.deployment().filter(|each| each.awaits_promotion).map(|each| each.job.clone()) {
        menu.add("promote the deployment", Promote { job });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Promote the canaries of a job's deployment
    Promote { job: String },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Promote { job } = self;
        find.job(&job, |job| Promote { job })
    }
}
