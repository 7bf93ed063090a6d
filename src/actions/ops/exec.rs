//! Runs a command in a task, with the terminal attached to it.

use crate::actions::intent::Kind;
use crate::actions::menu::Offer;
use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition = Definition { offers, ..Definition::DEFAULTS };

const SHELL: &str = "/bin/sh";

#[derive(Clone, Debug)]
pub struct Exec {
    job: Key,
    id: Text,
    task: Text,
    /// Empty until the user is asked for it.
    command: Text,
}

#[async_trait]
impl Action for Exec {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["alloc-exec"])
    }

    fn kind(&self) -> Kind {
        Kind::Shell
    }

    fn input(&self) -> Option<Input> {
        self.command.is_empty().then(|| Input::Line(format!("Which command? Enter alone runs {SHELL}")))
    }

    fn with_answer(&self, answer: &str) -> Result<Arc<dyn Action>> {
        Ok(Arc::new(Self { command: Text::new(answer).non_empty().unwrap_or(SHELL.into()), ..self.clone() }))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let Exec { id, task, command, .. } = self;
        let allocation = read_running(&runner.region(site)?, id).await?;
        require!(!starts(&allocation, Some(task)).is_empty(), "the task {task} of {} is not running", allocation.name);
        // An image may have no shell, so a command is handed to one only if it needs it.
        let is_plain = |word: &str| quoted(word) == word;
        let words: Vec<&str> = command.split_whitespace().collect();
        let words = if words.iter().copied().all(is_plain) { words } else { vec![SHELL, "-c", command] };
        let impact = "It runs with the task's own rights. The audit log records the command and its exit status, \
                  but not what is typed. ctrl-] disconnects.";
        let title = title(&format!("run {command} in the task {task} of"), &allocation);
        let mut draft = PlannedStep::new(site, title, id.short(), impact.into());
        draft.step.takes_yes = *command == SHELL;
        Ok(draft.sending(request(site, &allocation, task, &words, true)))
    }
}

/// A GET, for all that it can do.
pub fn request(site: &SiteId, allocation: &Allocation, task: &Text, command: &[&str], with_terminal: bool) -> Write {
    let mut write = writes::put(
        site,
        &["client", "allocation", &allocation.id, "exec"],
        Some(&allocation.job.namespace),
        Value::Null,
    );
    write.query.extend([
        ("task", task.clone()),
        ("tty", with_terminal.to_string().into()),
        ("command", json!(command).to_string().into()),
    ]);
    Write { method: "GET", ..write }
}

fn in_running_tasks<'a>(allocation: &'a Allocation, command: &'a str) -> impl Iterator<Item = Exec> {
    let running = starts(allocation, None).into_iter();
    running.map(move |(task, _)| Exec {
        job: allocation.job.clone(),
        id: allocation.id.clone(),
        task,
        command: command.into(),
    })
}

/// One for each task that runs, or only for the main task if there is just one.
pub fn shells(site: &Site, allocation: &Allocation) -> Vec<Offer> {
    let mut all: Vec<Exec> = in_running_tasks(allocation, SHELL).collect();
    let is_main = |each: &Exec| site.workload.group_of(allocation).is_some_and(|group| group.is_main_task(&each.task));
    if all.iter().filter(|each| is_main(each)).count() == 1 {
        all.retain(is_main);
    }
    let offer = |shell: Exec| Offer {
        label: format!("open a shell in {}", shell.task).into(),
        object: format!("{} ({})", allocation.name, allocation.id.short()).into(),
        intents: vec![Intent::new(&site.id, shell)],
        is_recommended: false,
    };
    all.into_iter().map(offer).collect()
}

fn offers(menu: &mut Menu) {
    let Some(allocation) = menu.allocation().filter(|_| menu.is_only_selection) else { return };
    for shell in in_running_tasks(allocation, "") {
        menu.add(&format!("open a shell in {}", shell.task), shell);
    }
}
