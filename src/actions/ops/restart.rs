//! Restarts an allocation, or one of its tasks, in place.

use std::time::Duration;

use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition = Definition { offers, repairs, command: Some(CommandLine::of::<Command>()) };

#[derive(Clone, Debug)]
pub struct Restart {
    pub job: Key,
    pub id: Text,
    pub task: Option<Text>,
}

#[async_trait]
impl Action for Restart {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["alloc-lifecycle"])
    }

    fn remedy(&self) -> Option<Remedy> {
        Some(if self.task.is_some() { Remedy::RestartTask } else { Remedy::RestartAllocation })
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (id, task) = (&self.id, self.task.as_ref());
        let (site, region) = (&intent.site, runner.region(&intent.site)?);
        let allocation = read_running(&region, id).await?;
        let before = starts(&allocation, task);
        require!(!before.is_empty(), "{} runs no such task", allocation.name);
        let delay = region.allocation(id).await?.1.and_then(|spec| Some(spec.group(&allocation.group)?.shutdown_delay));
        let gate = HealthGate::new(runner, intent, &allocation).await?;
        let verb = task.map_or("restart".into(), |task| format!("restart the task {task} of"));
        let impact = format!("It stops and starts again in place. {}", gate.promise());
        Ok(PlannedStep::new(site, title(&verb, &allocation), id.short(), impact)
            .sending(request(site, &allocation, task, delay.unwrap_or_default()))
            .making(Change::Restart(allocation.job.clone(), id.clone()))
            .resting_on(&before)
            .taking_up_to(gate.deadline())
            .verified_by((region, gate, id.clone(), before), |(region, gate, id, before), _| async move {
                let allocation = read_allocation(&region, &id).await?;
                if allocation.is_wanted() && !all_started_since(&allocation, &before) {
                    let latest =
                        allocation.latest_event().map(|event| format!(": {}", event.message)).unwrap_or_default();
                    return Ok(Progress::Waiting(format!("it has not started again{latest}")));
                }
                gate.progress(&id, "it").await
            }))
    }
}

fn all_started_since(allocation: &Allocation, before: &[(Text, Option<Time>)]) -> bool {
    before.iter().all(|(name, earlier)| allocation.task(name).is_some_and(|task| task.started != *earlier))
}

impl Restart {
    pub(super) fn new(allocation: &Allocation, task: Option<Text>) -> Self {
        Self { job: allocation.job.clone(), id: allocation.id.clone(), task }
    }
}

/// The call lasts as long as the tasks take to stop.
fn request(site: &SiteId, allocation: &Allocation, task: Option<&Text>, stopping: Duration) -> Write {
    let body = task.map_or_else(|| json!({}), |task| json!({"TaskName": task}));
    let write =
        writes::put(site, &["client", "allocation", &allocation.id, "restart"], Some(&allocation.job.namespace), body);
    Write { time_limit: stopping.saturating_add(writes::TIMEOUT * 3), ..write }
}

fn offers(menu: &mut Menu) {
    if let Some(allocation) = menu.allocation() {
        menu.add("restart the allocation", Restart::new(allocation, None));
    }
}

fn repairs(menu: &mut Menu, remedy: Remedy) {
    let Some(allocation) = menu.allocation() else { return };
    match (remedy, menu.object) {
        (Remedy::RestartAllocation, _) => offers(menu),
        (Remedy::RestartTask, ObjectRef::File(_, path)) => {
            let mut templates = menu.site.workload.group_of(allocation).into_iter().flat_map(|group| &group.templates);
            if let Some(template) = templates.find(|each| each.path == *path).filter(|each| each.renders_on_restart) {
                menu.add("restart the task", Restart::new(allocation, Some(template.task.clone())));
            }
        }
        _ => {}
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Restart allocations in place, one at a time
    Restart {
        /// Each by the start of its id
        #[arg(required = true)]
        allocations: Vec<String>,
        /// Only this task
        #[arg(long)]
        task: Option<String>,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Restart { allocations, task } = self;
        find.allocations(&allocations, |allocation| Restart::new(allocation, task.as_deref().map(Text::new)))
    }
}
