//! Runs one of the `action` blocks of a job's tasks, in one allocation.

use crate::actions::finder::is_id;
use crate::actions::intent::Kind;
use crate::actions::ops::prelude::*;
use crate::actions::outcome::Outcome;
use crate::client::api::secrets::mask_line;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

const TIME_LIMIT: Duration = seconds(600);

#[derive(Clone, Debug)]
struct RunAction {
    job: Key,
    /// Each narrows the choices. An allocation goes by the start of its id.
    name: Option<Text>,
    task: Option<Text>,
    allocation: Option<Text>,
    is_chosen: bool,
}

/// The actions in the version that an allocation runs, each with its task.
async fn actions_of(region: &Region, allocation: &Allocation) -> Result<Vec<(Text, Value)>> {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let groups = items(&region.raw(&ObjectRef::allocation(allocation)).await?["Job"]["TaskGroups"]);
    let tasks =
        groups.iter().filter(|group| group["Name"] == *allocation.group).flat_map(|group| items(&group["Tasks"]));
    Ok(tasks.flat_map(|task| items(&task["Actions"]).into_iter().map(move |action| (name_of(&task), action))).collect())
}

fn name_of(block: &Value) -> Text {
    block["Name"].as_str().unwrap_or_default().into()
}

#[async_trait]
impl Action for RunAction {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["alloc-exec"])
    }

    fn kind(&self) -> Kind {
        Kind::Command
    }

    fn since_nomad(&self) -> Option<[u32; 2]> {
        Some([1, 7])
    }

    fn input(&self) -> Option<Input> {
        (!self.is_chosen).then_some(Input::Choice)
    }

    async fn choices(&self, runner: &ActionRunner, site: &SiteId) -> Result<Choices> {
        let region = runner.region(site)?;
        let mut running = region.job_allocations(&self.job).await?.rows;
        running.retain(|each| each.is_live() && self.allocation.as_ref().is_none_or(|typed| is_id(&each.id, typed)));
        require!(!running.is_empty(), "{} runs no such allocation", self.job);
        running.sort_by_key(|each| (each.group.clone(), !each.is_serving(), each.name.clone()));
        running.dedup_by_key(|each| each.group.clone());
        let mut choices = Choices::new();
        for allocation in running {
            for (task, action) in actions_of(&region, &allocation).await? {
                let fits = |wanted: &Option<Text>, own: &Text| wanted.as_ref().is_none_or(|wanted| wanted == own);
                if fits(&self.name, &name_of(&action)) && fits(&self.task, &task) {
                    let label = format!("{} in the task {task} of {}", name_of(&action), allocation.id.short());
                    let (name, task, allocation) = (Some(name_of(&action)), Some(task), Some(allocation.id.clone()));
                    choices.push((
                        label,
                        Arc::new(Self { job: self.job.clone(), name, task, allocation, is_chosen: true }),
                    ));
                }
            }
        }
        require!(!choices.is_empty(), "no running task of {} has such an action", self.job);
        Ok(choices)
    }

    fn read_exit(&self, status: i64, _output: &str) -> (Outcome, String) {
        (if status == 0 { Outcome::Done } else { Outcome::NotFixed }, format!("it ended with exit status {status}"))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (site, region) = (&intent.site, runner.region(&intent.site)?);
        let [name, task, id] = [&self.name, &self.task, &self.allocation].map(|part| part.clone().unwrap_or_default());
        let allocation = read_running(&region, &id).await?;
        require!(!starts(&allocation, Some(&task)).is_empty(), "the task {task} of {} is not running", allocation.name);
        let found = actions_of(&region, &allocation)
            .await?
            .into_iter()
            .find(|(own, action)| *own == task && name_of(action) == name);
        let (_, action) = found.ok_or_else(|| Refusal(format!("the task {task} has no action {name}")))?;
        let words = std::iter::once(&action["Command"]).chain(action["Args"].as_array().into_iter().flatten());
        let secrets = region.job_secrets(&id).await?;
        let command = words.filter_map(Value::as_str).map(|word| quoted(&mask_line(word, &secrets)).into_owned());
        let impact = format!(
            "It runs `{}` with the task's own rights and no input, for up to {}. What that does is not predicted.",
            command.collect::<Vec<_>>().join(" "),
            brief(TIME_LIMIT)
        );
        let mut request = Write { method: "GET", ..writes::on_job(site, &self.job, "action", Value::Null) };
        request.query.extend([
            ("action", name.clone()),
            ("task", task.clone()),
            ("allocID", id),
            ("tty", "false".into()),
        ]);
        let title = title(&format!("run the action {name} in the task {task} of"), &allocation);
        let draft = PlannedStep::new(site, title, &name, impact).sending(request).resting_on(allocation.job_version);
        Ok(PlannedStep { shows_output_without: Some(secrets), ..draft.taking_up_to(TIME_LIMIT) })
    }
}

fn offers(menu: &mut Menu) {
    let (workload, allocation) = (&menu.site.workload, menu.allocation());
    let Some(job) = allocation.map(|each| each.job.clone()).or_else(|| menu.job()) else { return };
    let mut tasks =
        workload.current_spec(&job).into_iter().flat_map(|spec| &spec.groups).flat_map(|group| &group.tasks);
    if tasks.any(|task| task.has_actions) {
        let allocation = allocation.map(|each| each.id.clone());
        menu.add(
            "run one of the job's own actions",
            RunAction { job, name: None, task: None, allocation, is_chosen: false },
        );
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run an action that a task of the job defines
    RunAction {
        job: String,
        name: String,
        /// Needed if several tasks have that action
        #[arg(long)]
        task: Option<String>,
        /// By the start of its id. By default the first that runs
        #[arg(long)]
        allocation: Option<String>,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::RunAction { job, name, task, allocation } = self;
        let [name, task, allocation] = [Some(name), task, allocation].map(|part| part.map(Text::from));
        find.job(&job, |job| RunAction { job, name, task, allocation, is_chosen: false })
    }
}
