//! Launches a run of a periodic job outside its schedule.

use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct RunNow {
    job: Key,
}

#[async_trait]
impl Action for RunNow {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "dispatch-job", "force-periodic-job"])
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let Self { job } = self;
        let (site, region) = (&intent.site, runner.region(&intent.site)?);
        let spec = current_spec(&region, job).await?;
        let schedule = spec
            .schedule
            .as_ref()
            .filter(|each| !each.crons.is_empty())
            .ok_or_else(|| Refusal(format!("{job} is not a periodic job")))?;
        require!(!spec.job.stopped, "{job} is stopped");
        require!(schedule.enabled, "the schedule of {job} is disabled, and Nomad then launches nothing");
        let unfinished = region.runs_of(job).await?.into_iter().find(|run| !run.is_dead());
        let overlap = unfinished
            .filter(|_| schedule.prohibit_overlap)
            .map(|run| format!("{} has not ended, and the job prohibits an overlap. This makes one.", run.key));
        let impact =
            "One more run is launched now, and the schedule stays as it is. Nomad ignores prohibit_overlap for it."
                .into();
        let request = writes::put(site, &["job", &job.name, "periodic", "force"], Some(&job.namespace), Value::Null);
        let draft =
            PlannedStep::new(site, format!("run {job} now"), &job.name, impact).sending(request).warning(overlap);
        Ok(draft.resting_on(spec.job.spec_index).verified_by(region, |region, reply| async move {
            let id = reply["EvalID"].as_str().ok_or_else(|| Refusal("the reply named no evaluation".into()))?;
            let run = region.evaluation(id).await?.map(|each| each.job);
            Ok(Progress::when(
                run.is_some(),
                run.map_or("no run shows".into(), |run| format!("{run} was launched; this did not wait for its end")),
            ))
        }))
    }
}

fn offers(menu: &mut Menu) {
    let spec = menu.active_job().and_then(|job| menu.site.workload.current_spec(&job.key));
    if let Some(spec) = spec.filter(|spec| spec.schedule.as_ref().is_some_and(|each| !each.crons.is_empty())) {
        menu.add("run it now", RunNow { job: spec.job.key.clone() });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Launch a run of a periodic job now; Nomad ignores its ban on overlaps for that
    RunNow { job: String },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::RunNow { job } = self;
        find.job(&job, |job| RunNow { job })
    }
}
