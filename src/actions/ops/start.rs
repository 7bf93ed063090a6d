//! Starts a stopped job. Nomad has no request for that, but a stop is a version, and the one before can be reverted to.

use futures_util::future::BoxFuture;

use crate::actions::definition::{ActCommand, CommandLine, Definition};
use crate::actions::finder::Finder;
use crate::actions::intent::{Action, Intent, Permission};
use crate::actions::jobs::{current_spec, job_argument};
use crate::actions::menu::Menu;
use crate::actions::planned_step::{PlannedStep, Progress};
use crate::actions::{ActionRunner, Refusal, Result, require};
use crate::analysis::prediction::placement::with_more;
use crate::api::writes;
use crate::model::{JobType, Key, ObjectRef, listed, seconds};

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct Start {
    job: Key,
}

impl Action for Start {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "revert-job"])
    }

    fn followed(&self) -> Option<ObjectRef> {
        Some(ObjectRef::job(&self.job))
    }

    fn plan<'a>(&'a self, runner: &'a ActionRunner, intent: &'a Intent) -> BoxFuture<'a, Result<PlannedStep>> {
        Box::pin(plan(self, runner, intent))
    }
}

async fn plan(Start { job }: &Start, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
    let (site, region) = (&intent.site, runner.region(&intent.site)?);
    let spec = current_spec(&region, job).await?;
    require!(spec.job.stopped, "{job} is not stopped");
    let last = region.job_versions(job).await?.into_iter().find(|each| !each.job.stopped);
    let last =
        last.ok_or_else(|| Refusal(format!("Nomad keeps no version of {job} from before its stop; submit it again")))?;
    let is_service = last.job.kind == JobType::Service;
    let impact = match () {
        () if is_service => format!(
            "It runs again as version {} did: {}.",
            last.version,
            listed(last.groups.iter().map(|group| format!("{} of {}", group.count, group.name)), 6)
        ),
        () if last.job.is_parent => format!("It launches runs again, as version {} did.", last.version),
        () => format!("It is scheduled again, as version {} was.", last.version),
    };
    let mut draft = PlannedStep::new(site, format!("start {job}"), &job.name, impact).sending(writes::revert(
        site,
        &spec,
        last.version,
    ));
    if is_service {
        let wanted: Vec<_> = last.groups.iter().map(|group| (&last, group, group.count)).collect();
        draft = draft.needing_room(runner.what_if(site, |cx| with_more(cx, wanted.clone())).await?);
    }
    let count = last
        .groups
        .iter()
        .filter(|_| is_service && !intent.is_followed)
        .map(|group| group.count)
        .fold(0, u64::saturating_add);
    Ok(draft.undone_by(["stop".into(), job_argument(job)]).taking_up_to(seconds(120)).verified_by(
        (region, job.clone()),
        move |(region, job), _| async move {
            let running = region.job_allocations(&job).await?.rows.iter().filter(|each| each.is_live()).count() as u64;
            let is_started = !current_spec(&region, &job).await?.job.stopped;
            Ok(Progress::when(
                is_started && running >= count,
                format!(
                    "it is {}, and {running} of its allocations run",
                    if is_started { "started" } else { "stopped" }
                ),
            ))
        },
    ))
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
