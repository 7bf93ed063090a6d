//! Resumes a region's evaluation broker.

use crate::actions::ops::prelude::*;
use crate::client::resources::Resource;
use crate::client::resources::broker::{BrokerPaused, scheduler_configuration};

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

pub const LABEL: &str = "resume the evaluation broker";

#[derive(Clone, Debug)]
pub struct ResumeBroker;

#[async_trait]
impl Action for ResumeBroker {
    fn permission(&self) -> Permission<'_> {
        Permission::OperatorWrite
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (site, region) = (&intent.site, runner.region(&intent.site)?);
        // Nomad replaces the whole configuration with what is sent.
        let mut configuration = scheduler_configuration(&region).await?;
        require!(configuration["PauseEvalBroker"] == true, "the evaluation broker of {site} is not paused");
        configuration["PauseEvalBroker"] = false.into();
        let index = configuration["ModifyIndex"].to_string();
        let mut request = writes::put(site, &["operator", "scheduler", "configuration"], None, configuration);
        request.query.push(("cas", index.into()));
        let (now, mut pending) = ((runner.clock)(), region.in_all_namespaces().open_evaluations().await?.rows);
        pending.retain(|each| each.status == EvaluationStatus::Pending && each.not_before.is_none_or(|at| at <= now));
        let jobs: BTreeSet<&Key> = pending.iter().map(|each| &each.job).collect();
        let impact = if jobs.is_empty() {
            "No evaluation waits. What is submitted or fails from now on is scheduled again.".into()
        } else {
            let count = counted(pending.len(), "evaluation");
            format!(
                "The schedulers take up {count}, and place, update and stop whatever those ask for, in {}.",
                listed(jobs, 8)
            )
        };
        let ids: BTreeSet<Text> = pending.into_iter().map(|each| each.id).collect();
        let mut draft = PlannedStep::new(site, format!("{LABEL} of {site}"), &site.name, impact).sending(request);
        draft.step.diff = vec!["PauseEvalBroker: true → false".into()];
        Ok(draft.taking_up_to(seconds(120)).verified_by((region, ids), |(region, ids), _| async move {
            if scheduler_configuration(&region).await?["PauseEvalBroker"] == true {
                return Ok(Progress::Failed("it is still paused; someone else changed the configuration".into()));
            }
            let open = region.in_all_namespaces().open_evaluations().await?.rows;
            let left =
                open.iter().filter(|each| each.status == EvaluationStatus::Pending && ids.contains(&each.id)).count();
            Ok(Progress::when(
                left == 0,
                format!("it runs, and has taken up {} of the {} that waited", ids.len() - left, ids.len()),
            ))
        }))
    }
}

fn offers(menu: &mut Menu) {
    let is_paused = BrokerPaused::latest(menu.site, ()).is_some_and(|(_, paused)| *paused);
    if is_paused && matches!(menu.object, ObjectRef::Site | ObjectRef::Server(_)) {
        menu.add_for_region(LABEL, ResumeBroker);
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Resume a region's paused evaluation broker
    ResumeBroker,
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        Ok(vec![Intent::new(&find.region()?, ResumeBroker)])
    }
}
