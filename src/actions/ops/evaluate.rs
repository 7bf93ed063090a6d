//! Has the scheduler look at a job again.

use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct Evaluate {
    pub job: Key,
}

#[async_trait]
impl Action for Evaluate {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "evaluate-job"])
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let job = &self.job;
        let region = runner.region(site)?;
        let spec = current_spec(&region, job).await?;
        require!(!spec.job.is_parent, "{job} only launches other jobs, and is not scheduled itself");
        require!(!spec.job.stopped, "{job} is stopped, so the scheduler would place nothing; start it");
        require!(
            !(spec.job.kind.is_batch() && spec.job.is_dead()),
            "{job} has ended, so the scheduler would place nothing; submit it again"
        );
        // A batch job's failed work is not run again unasked.
        let replaces_failed = spec.job.kind == JobType::Service;
        let failed = if replaces_failed { ", replaces failed allocations at once" } else { "" };
        let impact =
            format!("The scheduler places what is missing{failed}, and carries on any rollout that had stalled.");
        let mut draft = PlannedStep::new(site, format!("evaluate {job}"), &job.name, impact)
            .sending(writes::evaluate(site, job, replaces_failed))
            .resting_on(spec.job.spec_index);
        if spec.job.is_long_running() {
            let (history, version) = (region.job_history(job).await?.1, spec.version);
            draft = draft.awaiting_health_of(&spec.groups).making(Change::Evaluate(deploy(&history, spec, version)));
        }
        Ok(draft.verified_by(region, |region, reply| async move {
            let id = reply["EvalID"].as_str().ok_or_else(|| Refusal("the reply named no evaluation".into()))?;
            let evaluation = region.evaluation(id).await?.unwrap_or_default();
            Ok(match evaluation.shortfalls.first() {
                Some(shortfall) => Progress::Failed(shortfall.to_string()),
                None => Progress::when(
                    evaluation.is_finished(),
                    format!("evaluation {} is {}", evaluation.id.short(), evaluation.status),
                ),
            })
        }))
    }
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
