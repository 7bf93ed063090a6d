//! Stops an allocation, so that the scheduler places a new one.

use crate::actions::jobs::fate_of_local_files;
use crate::actions::ops::prelude::*;
use crate::diagnosis::observation::Observation;

pub static DEFINITION: Definition = Definition { offers, repairs, command: Some(CommandLine::of::<Command>()) };

#[derive(Clone, Debug)]
pub struct Reschedule {
    pub job: Key,
    pub id: Text,
}

#[async_trait]
impl Action for Reschedule {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["alloc-lifecycle"])
    }

    fn remedy(&self) -> Option<Remedy> {
        Some(Remedy::Reschedule)
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let id = &self.id;
        let (site, region) = (&intent.site, runner.region(&intent.site)?);
        let allocation = read_allocation(&region, id).await?;
        require!(allocation.is_wanted(), "{} has already stopped, or has been told to stop", allocation.name);
        let job = &allocation.job;
        let kind = current_spec(&region, job).await?.job.kind;
        require!(
            kind != JobType::Sysbatch,
            "Nomad does not replace a stopped allocation of a sysbatch job; restart it instead"
        );
        let is_system = kind == JobType::System;
        if is_system {
            let node = read_node(&region, &allocation.node).await?;
            require!(
                node.takes_work(),
                "{} is {}, so Nomad would not replace the allocation there; restart it instead",
                node.name,
                node.standing()
            );
            runner.require_in_nomad(site, Permission::Namespace(job, &["submit-job", "evaluate-job"])).await?;
        }
        let gate = HealthGate::new(runner, intent, &allocation).await?;
        let known: Vec<Text> = region.job_allocations(job).await?.rows.into_iter().map(|each| each.id).collect();
        let place = if is_system { "on the same node" } else { "wherever there is room" };
        let impact = format!(
            "It stops, and a new allocation is placed {place}; {}. {}{}",
            fate_of_local_files(&region.raw(&ObjectRef::job(job)).await?, &allocation.group),
            obstacle(&runner.latest(), job, &allocation.group).unwrap_or_default(),
            gate.promise()
        );
        let mut draft = PlannedStep::new(site, title("reschedule", &allocation), id.short(), impact)
            .sending(request(site, &allocation));
        if is_system {
            // Nomad does not replace a system allocation until its job is evaluated again.
            draft = draft.sending(writes::evaluate(site, job, false));
        }
        Ok(draft
            .making(Change::Reschedule(job.clone(), id.clone()))
            .resting_on(allocation.job_version)
            .taking_up_to(gate.deadline())
            .verified_by((region, gate, allocation, known), move |(region, gate, old, known), _| async move {
                let all = region.job_allocations(&old.job).await?.rows;
                let replacements = all.iter().filter(|each| {
                    each.name == old.name && !known.contains(&each.id) && (!is_system || each.node == old.node)
                });
                let Some(new) = replacements.max_by_key(|each| each.created) else {
                    return Ok(Progress::Waiting("no replacement has been placed".into()));
                };
                Ok(
                    match gate
                        .progress(&new.id, &format!("its replacement {} on {}", new.id.short(), new.node_name))
                        .await?
                    {
                        Progress::Reached(state, _) => Progress::Reached(state, Some(new.id.clone())),
                        other => other,
                    },
                )
            }))
    }
}

/// A sentence on what would keep any new allocation of the group from working.
fn obstacle(observation: &Observation, job: &Key, group: &Text) -> Option<String> {
    let is_of_group = |finding: &Finding| {
        finding.signal.job().as_ref() == Some(job)
            && finding.investigation.as_ref().is_some_and(|found| found.group.is_empty() || found.group == *group)
    };
    let finding =
        observation.all_findings().find(|finding| finding.replacement_would_fail() && is_of_group(finding))?;
    Some(format!("The new one will probably fail in the same way, since {}. ", finding.summary()))
}

pub(super) fn request(site: &SiteId, allocation: &Allocation) -> Write {
    writes::put(site, &["allocation", &allocation.id, "stop"], Some(&allocation.job.namespace), Value::Null)
}

fn offers(menu: &mut Menu) {
    if let Some(allocation) = menu.allocation() {
        menu.add("reschedule the allocation", Reschedule { job: allocation.job.clone(), id: allocation.id.clone() });
    }
}

fn repairs(menu: &mut Menu, remedy: Remedy) {
    if remedy == Remedy::Reschedule {
        offers(menu);
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Stop allocations, one at a time, so that new ones are placed
    Reschedule {
        /// Each by the start of its id
        #[arg(required = true)]
        allocations: Vec<String>,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Reschedule { allocations } = self;
        find.allocations(&allocations, |allocation| Reschedule {
            job: allocation.job.clone(),
            id: allocation.id.clone(),
        })
    }
}
