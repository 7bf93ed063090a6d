//! Starts a stopped job. Nomad has no request for that, but a stop is a version, and the one before can be reverted to.

use crate::actions::jobs::require_accepted;
use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct Start {
    pub job: Key,
}

#[async_trait]
impl Action for Start {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "revert-job"])
    }

    fn followed(&self) -> Option<ObjectRef> {
        Some(ObjectRef::job(&self.job))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let Self { job } = self;
        let (site, region) = (&intent.site, runner.region(&intent.site)?);
        let spec = current_spec(&region, job).await?;
        require!(spec.job.stopped, "{job} is not stopped");
        let (versions, history) = region.job_history(job).await?;
        let last = versions.into_iter().find(|each| !each.job.stopped);
        let last = last
            .ok_or_else(|| Refusal(format!("Nomad keeps no version of {job} from before its stop; submit it again")))?;
        require_accepted(&region, &history, &last).await?;
        let impact = match () {
            () if last.job.is_long_running() => format!("It runs again as version {} did.", last.version),
            () if last.job.is_parent => format!("It launches runs again, as version {} did.", last.version),
            () => format!("It is scheduled again, as version {} was. This does not wait for its end.", last.version),
        };
        let mut draft = PlannedStep::new(site, format!("start {job}"), &job.name, impact)
            .sending(writes::revert(site, &spec, last.version))
            .undone_by(["stop".into(), job_argument(job)]);
        if last.job.is_long_running() {
            let version = spec.version.saturating_add(1);
            draft = draft.awaiting_health_of(&last.groups).making(Change::Deploy(deploy(&history, last, version)));
        }
        Ok(draft.verified_by((region, job.clone()), |(region, job), _| async move {
            let is_started = !current_spec(&region, &job).await?.job.stopped;
            Ok(Progress::when(is_started, format!("it is {}", if is_started { "started" } else { "stopped" })))
        }))
    }
}

fn offers(menu: &mut Menu) {
    if let Some(job) = menu.job().filter(|_| menu.active_job().is_none()) {
        menu.add("start the job", Start { job });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start a stopped job, as it was before the stop
    Start { job: String },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Start { job } = self;
        find.job(&job, |job| Start { job })
    }
}
