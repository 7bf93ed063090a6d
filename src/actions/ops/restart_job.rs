//! Restarts every running allocation of a job in place, each only once the one before is healthy.

use super::restart::Restart;
use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

const MOST_ALLOCATIONS: usize = 200;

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
fn turns(site: &Site, job: &Key) -> Vec<Intent> {
    let mut running: Vec<_> = site.workload.of_job(job).filter(|each| each.is_live()).collect();
    running.sort_by_key(|each| (site.was_counted_healthy(each), &each.name, &each.id));
    running
        .into_iter()
        .map(|each| Intent::new(&site.id, RestartInTurn { job: job.name.clone(), restart: Restart::new(each, None) }))
        .collect()
}

fn offers(menu: &mut Menu) {
    if let Some(job) = menu.active_job().filter(|job| job.is_long_running()) {
        menu.add_all("restart the job, one allocation at a time", turns(menu.site, &job.key));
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
        let intents = find.observation.site(&site).map(|(_, site)| turns(site, &job)).unwrap_or_default();
        require!(!intents.is_empty(), "{job} has no running allocation");
        Ok(intents)
    }
}
