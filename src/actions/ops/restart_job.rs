//! Restarts every running allocation of a job in place, each only once the one before is healthy.
//! Those that wait for their next try cannot be restarted, and are replaced first.

use super::restart::Restart;
use super::retry::{MOST_ALLOCATIONS, Retry, waits};
use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

/// One allocation's turn.
#[derive(Clone, Debug)]
pub struct RestartInTurn {
    job: Text,
    restart: Restart,
}

#[async_trait]
impl Action for RestartInTurn {
    fn permission(&self) -> Permission<'_> {
        self.restart.permission()
    }

    fn most_steps(&self) -> usize {
        MOST_ALLOCATIONS
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let mut planned = self.restart.plan(runner, intent).await?;
        planned.step.part_of = Some(self.job.clone());
        Ok(planned)
    }
}

/// Those that are not healthy go first, so that no healthy one is out beside them.
fn turns(site: &Site, job: &Key, now: Time) -> Vec<Intent> {
    let is_long_running = site.workload.jobs.get(job).is_some_and(|job| job.is_long_running());
    let (waiting, mut running): (Vec<_>, Vec<_>) =
        site.workload.of_job(job).partition(|each| is_long_running && waits(&site.workload, each, now));
    running.retain(|each| each.is_live());
    running.sort_by_key(|each| (site.was_counted_healthy(each), &each.name, &each.id));
    let retry = (!waiting.is_empty()).then(|| Intent::new(&site.id, Retry { job: job.clone() }));
    let restart = |each: &Arc<Allocation>| {
        Intent::new(&site.id, RestartInTurn { job: job.name.clone(), restart: Restart::new(each, None) })
    };
    retry.into_iter().chain(running.into_iter().map(restart)).collect()
}

fn offers(menu: &mut Menu) {
    if let Some(job) = menu.active_job().filter(|job| job.is_long_running()) {
        menu.add_all("restart the job, one allocation at a time", turns(menu.site, &job.key, (menu.runner.clock)()));
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Restart a job's allocations in place, each once the one before is healthy
    RestartJob { job: String },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::RestartJob { job } = self;
        let (site, job) = find.job_key(&job)?;
        let intents =
            find.observation.site(&site).map(|(_, site)| turns(site, &job, find.observation.now)).unwrap_or_default();
        require!(!intents.is_empty(), "{job} has no running allocation");
        Ok(intents)
    }
}
