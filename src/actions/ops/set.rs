//! Changes the memory, the CPU or the image of one task, and nothing else.

use crate::actions::new_version::{groups_mut, plan_new_version, read_for_change};
use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub enum Setting {
    Resource(TaskResource, u64),
    Image(Text),
}

#[derive(Clone, Debug)]
pub struct SetTask {
    pub job: Key,
    /// Neither is needed where only one main task fits the other.
    pub group: Option<Text>,
    pub task: Option<Text>,
    /// With none, the user has yet to choose one.
    pub settings: Vec<Setting>,
    /// The one setting is only the answer that is proposed.
    pub asks: bool,
}

impl Setting {
    /// Its block and its field in the API, and then in a job file.
    fn names(&self) -> [&'static str; 4] {
        match self {
            Self::Resource(TaskResource::Memory, _) => ["Resources", "MemoryMB", "resources", "memory"],
            Self::Resource(TaskResource::MemoryMax, _) => ["Resources", "MemoryMaxMB", "resources", "memory_max"],
            Self::Resource(TaskResource::Cpu, _) => ["Resources", "CPU", "resources", "cpu"],
            Self::Image(_) => ["Config", "image", "config", "image"],
        }
    }

    fn value(&self) -> Value {
        match self {
            Self::Resource(_, amount) => json!(amount),
            Self::Image(image) => json!(image),
        }
    }

    fn unit(&self) -> &'static str {
        match self {
            Self::Resource(TaskResource::Cpu, _) => " MHz",
            Self::Resource(..) => " MB",
            Self::Image(_) => "",
        }
    }

    fn shown(&self) -> String {
        match self {
            Self::Resource(_, amount) => format!("{amount}{}", self.unit()),
            Self::Image(image) => image.clone().redacted().to_string(),
        }
    }

    /// `memory to 128 MB`
    pub fn describe(&self) -> String {
        format!("{} to {}", self.names()[3], self.shown())
    }
}

impl SetTask {
    fn chosen<'a>(&self, spec: &'a Spec) -> Result<(&'a Group, &'a TaskSpec)> {
        let all = || spec.groups.iter().flat_map(|group| group.tasks.iter().map(move |task| (group, task)));
        let fits = |(group, task): &(&Group, &TaskSpec)| {
            self.group.as_ref().is_none_or(|name| group.name == *name)
                && self.task.as_ref().map_or(group.is_main_task(&task.name), |name| task.name == *name)
        };
        match all().filter(fits).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            _ => Err(Refusal(format!(
                "name one task of {} with --group and --task: {}",
                self.job,
                listed(all().map(|(group, task)| format!("{}.{}", group.name, task.name)), 12)
            ))),
        }
    }

    /// Returns the same change as a diff of a job file.
    fn write_into(&self, job: &mut Value, group: &Group, task: &TaskSpec) -> Result<Vec<String>> {
        let groups = groups_mut(job).filter(|each| each["Name"] == *group.name);
        let mut tasks = groups.filter_map(|each| each["Tasks"].as_array_mut()).flatten();
        let stored = tasks.find(|each| each["Name"] == *task.name);
        let stored = stored.ok_or_else(|| Refusal(format!("the task {} cannot be read", task.name)))?;
        let mut diff = Vec::new();
        for setting in &self.settings {
            let [block, field, block_in_file, name] = setting.names();
            // Nomad takes 0 for a value that was left out, and puts its default in.
            let is_blank = matches!(setting, Setting::Resource(TaskResource::Memory | TaskResource::Cpu, 0))
                || matches!(setting, Setting::Image(image) if image.trim().is_empty());
            require!(!is_blank, "{name} cannot be 0 or empty");
            let place = stored.get_mut(block).and_then(|block| block.get_mut(field));
            let place = place.ok_or_else(|| Refusal(format!("the task {} has no {name}", task.name)))?;
            let (old, new) = (std::mem::replace(place, setting.value()), setting.value());
            if old != new {
                let heading = format!("@@ group {:?}, task {:?}, {block_in_file} @@", &*group.name, &*task.name);
                diff.extend([heading, format!("-{name} = {old}"), format!("+{name} = {new}")]);
            }
        }
        Ok(diff)
    }
}

#[async_trait]
impl Action for SetTask {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "register-job"])
    }

    fn followed(&self) -> Option<ObjectRef> {
        Some(ObjectRef::job(&self.job))
    }

    fn input(&self) -> Option<Input> {
        let Some(setting) = self.settings.first() else { return Some(Input::Choice) };
        self.asks
            .then(|| Input::Line(format!("Set {} to what? Enter alone takes {}", setting.names()[3], setting.shown())))
    }

    async fn choices(&self, runner: &ActionRunner, site: &SiteId) -> Result<Choices> {
        let mut choices = Choices::new();
        for group in current_spec(&runner.region(site)?, &self.job).await?.groups {
            for task in &group.tasks {
                let mut now = vec![Setting::Resource(TaskResource::Memory, task.memory)];
                let most = task.memory_limit.filter(|limit| *limit > task.memory);
                now.extend(most.map(|limit| Setting::Resource(TaskResource::MemoryMax, limit)));
                now.extend((task.cpu > 0).then_some(Setting::Resource(TaskResource::Cpu, task.cpu)));
                now.extend(task.image.clone().non_empty().map(Setting::Image));
                for setting in now {
                    let label = format!(
                        "set the {} of {}.{}, now {}",
                        setting.names()[3],
                        group.name,
                        task.name,
                        setting.shown()
                    );
                    let (job, group, task) = (self.job.clone(), Some(group.name.clone()), Some(task.name.clone()));
                    choices.push((label, Arc::new(Self { job, group, task, settings: vec![setting], asks: true })));
                }
            }
        }
        Ok(choices)
    }

    fn with_answer(&self, answer: &str) -> Result<Arc<dyn Action>> {
        let answered = |setting: &Setting| match setting {
            _ if answer.is_empty() => Ok(setting.clone()),
            Setting::Image(_) => Ok(Setting::Image(answer.into())),
            Setting::Resource(resource, _) => {
                let amount =
                    answer.to_lowercase().trim_end_matches(&setting.unit().trim().to_lowercase()).trim().parse();
                let invalid = |_| Refusal::invalid(answer, &format!("a whole number of{}", setting.unit()));
                Ok(Setting::Resource(*resource, amount.map_err(invalid)?))
            }
        };
        Ok(Arc::new(Self { settings: self.settings.iter().map(answered).collect::<Result<_>>()?, ..self.clone() }))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (mut job, current) = read_for_change(&runner.region(&intent.site)?, &self.job).await?;
        let (group, task) = self.chosen(&current)?;
        let carry_back = self.write_into(&mut job, group, task)?;
        require!(!carry_back.is_empty(), "{}.{} already has that", group.name, task.name);
        let settings = listed(self.settings.iter().map(Setting::describe), 4);
        let title = format!("set {settings} in {}.{}, task {}", self.job, group.name, task.name);
        let mut draft = plan_new_version(runner, &intent.site, &current, title, job, None).await?;
        draft.aftermath.carry_back = carry_back.into_iter().map(|line| Text::from(line).redacted()).collect();
        Ok(draft)
    }
}

fn offers(menu: &mut Menu) {
    if let Some(job) = menu.changeable_job() {
        let action = SetTask { job, group: None, task: None, settings: Vec::new(), asks: true };
        menu.add("set a task's memory, CPU or image", action);
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Change a task's memory, CPU or image, and nothing else
    #[command(group(clap::ArgGroup::new("setting").required(true).multiple(true)))]
    Set {
        job: String,
        /// Needed if several groups have a task that fits
        #[arg(long)]
        group: Option<String>,
        /// Needed if there are several main tasks
        #[arg(long)]
        task: Option<String>,
        /// The memory that it reserves
        #[arg(long, group = "setting", value_name = "MB")]
        memory: Option<u32>,
        /// The memory that it may use, where that is more than it reserves
        #[arg(long, group = "setting", value_name = "MB")]
        memory_max: Option<u32>,
        /// The CPU that it reserves
        #[arg(long, group = "setting", value_name = "MHZ")]
        cpu: Option<u32>,
        /// The image in its driver's config
        #[arg(long, group = "setting", value_name = "NAME")]
        image: Option<String>,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Set { job, group, task, memory, memory_max, cpu, image } = self;
        let amounts = [(TaskResource::Memory, memory), (TaskResource::MemoryMax, memory_max), (TaskResource::Cpu, cpu)];
        let amounts =
            amounts.into_iter().filter_map(|(resource, amount)| Some(Setting::Resource(resource, amount?.into())));
        let settings = amounts.chain(image.map(|image| Setting::Image(image.into()))).collect();
        find.job(&job, |job| SetTask {
            job,
            group: group.map(Text::from),
            task: task.map(Text::from),
            settings,
            asks: false,
        })
    }
}
