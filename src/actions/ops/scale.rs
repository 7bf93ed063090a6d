//! Sets the count of a service job's group.

use crate::actions::jobs::{require_no_deployment, side_effects_of_scaling};
use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct Scale {
    job: Key,
    /// A job of one group needs none.
    group: Option<Text>,
    count: u64,
}

#[async_trait]
impl Action for Scale {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "scale-job"])
    }

    fn input(&self) -> Option<Input> {
        Some(Input::Line("To what count? For one of several groups: GROUP COUNT".into()))
    }

    fn with_answer(&self, answer: &str) -> Result<Arc<dyn Action>> {
        let (group, count) = answer.rsplit_once(' ').unwrap_or(("", answer));
        let count = count.parse().map_err(|_| Refusal::invalid(answer, "a count"))?;
        Ok(Arc::new(Self { job: self.job.clone(), group: Text::new(group.trim()).non_empty(), count }))
    }

    fn followed(&self) -> Option<ObjectRef> {
        Some(ObjectRef::job(&self.job))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let (job, group, count) = (&self.job, self.group.as_ref(), self.count);
        let region = runner.region(site)?;
        let spec = current_spec(&region, job).await?;
        require!(
            spec.job.kind == JobType::Service && !spec.job.stopped,
            "only a service job that is not stopped is scaled here"
        );
        let chosen =
            group.map_or_else(|| spec.groups.first().filter(|_| spec.groups.len() == 1), |name| spec.group(name));
        let group = chosen.ok_or_else(|| {
            Refusal(format!("name one group of {job}: {}", listed(spec.groups.iter().map(|each| &each.name), 10)))
        })?;
        require!(group.count != count, "{job}.{} already has the count {count}", group.name);
        require_no_deployment(&region, job).await?;
        let title = format!("scale {job}.{} from {} to {count}", group.name, group.count);
        let change = if count > group.count { "placed" } else { "stopped" };
        let mut impact = format!(
            "{} will be {change}, which makes {count}, and the job gets a new version.{}",
            count.abs_diff(group.count),
            side_effects_of_scaling(&spec, group)
        );
        let planned = region.plan_new_version(job).await.unwrap_or_else(|failure| {
            impact = format!(
                "{impact} Nomad also replaces any allocation that no longer fits its node, \
             which could not be checked: {failure}."
            );
            BTreeMap::new()
        });
        let unfit =
            planned.iter().filter(|(name, updates)| updates.replaces_any() && (count > 0 || **name != group.name));
        let unfit = unfit.map(|(name, _)| {
        format!(
            "Nomad also replaces allocations of {job}.{name} that no longer fit their nodes or run an older version."
        )
    });
        let mut scaled = spec.clone();
        scaled.groups.iter_mut().filter(|each| each.name == group.name).for_each(|each| each.count = count);
        let change = Change::Deploy(deploy(&region.job_history(job).await?.1, scaled, spec.version.saturating_add(1)));
        Ok(PlannedStep::new(site, title, &job.name, impact)
            .undone_by(["scale".into(), job_argument(job), group.count.to_string(), format!("--group={}", group.name)])
            .sending(writes::scale(site, &spec, &group.name, count))
            .making(change)
            .warning(unfit)
            .awaiting_health_of(&spec.groups)
            .verified_by((region, job.clone(), group.name.clone()), move |(region, job, group), _| async move {
                let now = current_spec(&region, &job).await?.group(&group).map_or(0, |group| group.count);
                Ok(Progress::when(now == count, format!("its count is {now}")))
            }))
    }
}

fn offers(menu: &mut Menu) {
    if let Some(job) = menu.active_job().filter(|job| job.kind == JobType::Service).map(|job| job.key.clone()) {
        menu.add("scale a group", Scale { job, group: None, count: 0 });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Set a group's count
    Scale {
        job: String,
        count: u64,
        /// Needed if the job has several
        #[arg(long)]
        group: Option<String>,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Scale { job, count, group } = self;
        find.job(&job, |job| Scale { job, group: group.map(Text::from), count })
    }
}
