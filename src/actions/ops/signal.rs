//! Sends a signal to the tasks of an allocation.

use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct Signal {
    job: Key,
    id: Text,
    name: Text,
}

#[async_trait]
impl Action for Signal {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["alloc-lifecycle"])
    }

    fn remedy(&self) -> Option<Remedy> {
        Some(Remedy::Signal)
    }

    fn input(&self) -> Option<Input> {
        Some(Input::Line("Which signal, such as SIGHUP?".into()))
    }

    fn with_answer(&self, answer: &str) -> Result<Arc<dyn Action>> {
        Ok(Arc::new(Self { name: answer.into(), ..self.clone() }))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (id, signal) = (&self.id, &self.name);
        let upper = signal.to_uppercase();
        let name = upper.trim_start_matches("SIG");
        require!(SIGNALS.contains(&name), "{signal:?} is not one of the signals {}", SIGNALS.join(", "));
        let (site, region) = (&intent.site, runner.region(&intent.site)?);
        let allocation = read_running(&region, id).await?;
        let gate =
            if intent.is_one_of_several { Some(HealthGate::new(runner, intent, &allocation).await?) } else { None };
        let last_signal = |allocation: &Allocation| {
            allocation
                .tasks()
                .iter()
                .flat_map(|task| &task.events)
                .filter(|event| event.kind == TaskEventType::Signaling)
                .map(|event| event.at)
                .max()
        };
        let promise = gate.as_ref().map(|gate| format!(" {}", gate.promise())).unwrap_or_default();
        let impact = format!("Each running task gets it, and one that does not handle it exits.{promise}");
        let tasks = starts(&allocation, None);
        require!(!tasks.is_empty(), "no task of {} is running", allocation.name);
        let draft = PlannedStep::new(site, title(&format!("send SIG{name} to"), &allocation), id.short(), impact);
        Ok(tasks
            .iter()
            .fold(draft, |draft, (task, _)| draft.sending(request(site, &allocation, task, &format!("SIG{name}"))))
            .making(Change::Restart(allocation.job.clone(), id.clone()))
            .taking_up_to(gate.as_ref().map_or(seconds(30), HealthGate::deadline))
            .verified_by(
                (region, gate, id.clone(), last_signal(&allocation)),
                move |(region, gate, id, before), _| async move {
                    let recorded = last_signal(&read_allocation(&region, &id).await?) > before;
                    match gate {
                        Some(gate) if recorded => gate.progress(&id, "it").await,
                        _ => Ok(Progress::when(
                            recorded,
                            format!("the client has {}recorded the signal", if recorded { "" } else { "not " }),
                        )),
                    }
                },
            ))
    }
}

const SIGNALS: [&str; 10] = ["HUP", "INT", "QUIT", "ABRT", "KILL", "USR1", "USR2", "TERM", "CONT", "WINCH"];

/// With no task named, Nomad signals those that run and then reports an error for the others.
fn request(site: &SiteId, allocation: &Allocation, task: &Text, signal: &str) -> Write {
    writes::put(
        site,
        &["client", "allocation", &allocation.id, "signal"],
        Some(&allocation.job.namespace),
        json!({"Task": task, "Signal": signal}),
    )
}

fn offers(menu: &mut Menu) {
    if let Some(allocation) = menu.allocation() {
        menu.add(
            "send a signal",
            Signal { job: allocation.job.clone(), id: allocation.id.clone(), name: Text::default() },
        );
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Send a signal to an allocation's tasks
    Signal { allocation: String, signal: String },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Signal { allocation, signal } = self;
        find.allocations(&[allocation], |allocation| Signal {
            job: allocation.job.clone(),
            id: allocation.id.clone(),
            name: Text::new(&signal),
        })
    }
}
