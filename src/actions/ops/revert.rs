//! Goes back to an earlier version of a job.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::actions::definition::{ActCommand, CommandLine, Definition};
use crate::actions::finder::Finder;
use crate::actions::impact::last_instance;
use crate::actions::intent::{Action, Intent, Permission};
use crate::actions::jobs::{current_spec, job_argument};
use crate::actions::menu::Menu;
use crate::actions::planned_step::{PlannedStep, Progress};
use crate::actions::{ActionRunner, Refusal, Result};
use crate::analysis::rule::Remedy;
use crate::api::writes;

use crate::model::{Key, ObjectRef, listed};

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct Revert {
    job: Key,
    version: u64,
}

impl Action for Revert {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "revert-job"])
    }

    fn remedy(&self) -> Option<Remedy> {
        Some(Remedy::Revert)
    }

    fn question(&self) -> Option<&'static str> {
        Some("To which version? Enter alone takes the last stable one, or else the one before")
    }

    fn with_answer(&self, answer: &str) -> Result<Arc<dyn Action>> {
        let typed = || answer.parse().map_err(|_| Refusal::invalid(answer, "a version number"));
        Ok(Arc::new(Self { job: self.job.clone(), version: if answer.is_empty() { self.version } else { typed()? } }))
    }

    fn followed(&self) -> Option<ObjectRef> {
        Some(ObjectRef::job(&self.job))
    }

    fn plan<'a>(&'a self, runner: &'a ActionRunner, intent: &'a Intent) -> BoxFuture<'a, Result<PlannedStep>> {
        Box::pin(plan(self, runner, intent))
    }
}

async fn plan(action: &Revert, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
    let site = &intent.site;
    let (job, version) = (&action.job, action.version);
    let region = runner.region(site)?;
    let spec = current_spec(&region, job).await?;
    let mut earlier = region.job_versions(job).await?;
    earlier.retain(|each| each.version != spec.version);
    let kept = if earlier.is_empty() { "none".into() } else { listed(earlier.iter().map(|each| each.version), 10) };
    let old = earlier.iter().find(|each| each.version == version);
    let old = old.ok_or_else(|| Refusal(format!("{job} has no earlier version {version}; Nomad keeps {kept}")))?;
    let state = runner.read_health(site, &[job].into(), None).await?;
    let healthy = state.serving(job);
    let is_emptied = |group: &&crate::model::Group| {
        let count = healthy.iter().filter(|each| each.group == group.name).count();
        // One that runs that version already is updated in place.
        let is_replaced = healthy.iter().any(|each| each.group == group.name && each.job_version != Some(version));
        (count == 1 && is_replaced)
            || (count > 0 && (old.job.stopped || old.group(&group.name).is_none_or(|then| then.count == 0)))
    };
    let impact = format!(
        "The version of {} is rolled out over {}, by the job's own update rules.",
        old.job.submitted,
        state.tally(&healthy, "instance")
    );
    Ok(PlannedStep::new(site, format!("revert {job} from version {} to {version}", spec.version), &job.name, impact)
        .sending(writes::revert(site, &spec, version))
        .undone_by(["revert".into(), job_argument(job), spec.version.to_string()])
        .warning(spec.groups.iter().filter(is_emptied).map(|group| last_instance(job, &group.name)))
        .verified_by((region, job.clone(), spec.version), |(region, job, before), _| async move {
            let current = current_spec(&region, &job).await?.version;
            Ok(Progress::when(
                current > before,
                format!("the job is at version {current}; this did not wait for its rollout"),
            ))
        }))
}

fn offers(menu: &mut Menu) {
    if let Some(job) = menu.job() {
        let workload = &menu.site.workload;
        let before = workload.current_spec(&job).map_or(0, |spec| spec.version.saturating_sub(1));
        let version = workload.last_stable_version(&job).unwrap_or(before);
        menu.add("revert to an earlier version", Revert { job, version });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Go back to an earlier version of a job
    Revert {
        job: String,
        #[arg(value_name = "VERSION")]
        to: u64,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Revert { job, to } = self;
        find.job(&job, |job| Revert { job, version: to })
    }
}
