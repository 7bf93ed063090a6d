//! What to do next, and the action that advice names. Its object is often not the subject of the finding.

use crate::cluster::{Key, Provider, SiteId, TaskSpec, Text, UNNAMED_CLUSTER, quoted};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Advice {
    pub next: String,
    pub command: String,
    /// The action that `command` takes, or one that does the same.
    pub repair: Option<Repair>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Repair {
    pub site: SiteId,
    pub action: RepairAction,
}

#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum RepairAction {
    /// To this version, and whether with its counts.
    Revert(Key, u64, bool),
    Start(Key),
    Stop(Key),
    Promote(Key),
    Evaluate(Key),
    /// With the allocation's id.
    Restart(Key, Text),
    Reschedule(Key, Text),
    /// With the node's id.
    Drain(Text),
    Eligible(Text),
    /// With the Raft address of the server that is to lead.
    TransferLeadership(Text),
    /// With the group, the task, and the amount to suggest.
    Set(Key, Text, Text, TaskResource, u64),
    Edit(Key),
    Retry(Key),
    SetVariable(Key),
    SetKey(Text),
    /// Calls from one service of the mesh to another.
    AllowCalls(Text, Text),
    ResumeBroker,
}

/// Each is named as its flag of `act set`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum TaskResource {
    Memory,
    MemoryMax,
    Cpu,
}

impl TaskSpec {
    /// The setting that it is killed at, and twice that limit.
    pub fn more_memory(&self) -> (TaskResource, u64) {
        match self.memory_limit.filter(|limit| *limit > self.memory) {
            Some(limit) => (TaskResource::MemoryMax, limit.saturating_mul(2)),
            None => (TaskResource::Memory, self.memory.saturating_mul(2)),
        }
    }
}

impl Advice {
    pub fn new(next: impl Into<String>, command: String) -> Self {
        Self { next: next.into(), command, repair: None }
    }

    pub fn to_repair(next: impl Into<String>, site: &SiteId, action: RepairAction) -> Self {
        let repair = Repair { site: site.clone(), action };
        Self { next: next.into(), command: repair.command(), repair: Some(repair) }
    }
}

impl Repair {
    /// What follows `nomadscope act`.
    pub fn arguments(&self) -> Vec<String> {
        use RepairAction as Action;
        let (scope, operands, options): (Option<&Key>, Vec<&str>, Vec<String>) = match &self.action {
            Action::Revert(job, ..)
            | Action::Start(job)
            | Action::Stop(job)
            | Action::Promote(job)
            | Action::Evaluate(job)
            | Action::Edit(job)
            | Action::Retry(job) => (Some(job), vec![&job.name], Vec::new()),
            Action::Set(job, group, task, resource, amount) => {
                let options =
                    vec![format!("--group={group}"), format!("--task={task}"), format!("--{resource}={amount}")];
                (Some(job), vec![&job.name], options)
            }
            Action::Restart(job, allocation) | Action::Reschedule(job, allocation) => {
                (Some(job), vec![allocation], Vec::new())
            }
            Action::Drain(name) | Action::Eligible(name) | Action::TransferLeadership(name) | Action::SetKey(name) => {
                (None, vec![name], Vec::new())
            }
            Action::SetVariable(variable) => (Some(variable), vec![&variable.name], Vec::new()),
            Action::AllowCalls(source, destination) => (None, vec![source, destination], Vec::new()),
            Action::ResumeBroker => (None, Vec::new(), Vec::new()),
        };
        let mut arguments = vec![<&str>::from(&self.action).to_owned()];
        arguments.extend(matches!(self.action, Action::Revert(_, _, true)).then(|| "--old-counts".into()));
        arguments.extend(flags(&self.site, scope));
        let needs_separator = operands.iter().any(|operand| operand.starts_with('-'));
        let mut operands: Vec<String> = operands.into_iter().map(str::to_owned).collect();
        operands.extend(if let Action::Revert(_, version, _) = self.action { Some(version.to_string()) } else { None });
        let rest = if needs_separator {
            [options, vec!["--".into()], operands].concat()
        } else {
            [operands, options].concat()
        };
        [arguments, rest].concat()
    }

    /// To paste.
    pub fn command(&self) -> String {
        pasteable(&[vec!["act".into()], self.arguments()].concat())
    }
}

fn flags(SiteId { cluster, provider, name }: &SiteId, scope: Option<&Key>) -> impl Iterator<Item = String> {
    let cluster = (*cluster != UNNAMED_CLUSTER).then(|| format!("--cluster={cluster}"));
    let site = if *provider == Provider::Nomad { "region" } else { "consul-datacenter" };
    [cluster, Some(format!("--{site}={name}")), scope.map(|key| format!("--namespace={}", key.namespace))]
        .into_iter()
        .flatten()
}

/// `arguments` are what follows `nomadscope`.
pub fn pasteable(arguments: &[String]) -> String {
    let word = |argument: &String| argument.split('=').map(quoted).collect::<Vec<_>>().join("=");
    format!("nomadscope {}", arguments.iter().map(word).collect::<Vec<_>>().join(" "))
}

/// For an action that repairs nothing. No operand may begin with a dash.
pub fn act_command(site: &SiteId, action: &str, job: Option<&Key>, operands: &[&Text]) -> String {
    let all = ["act", action]
        .map(str::to_owned)
        .into_iter()
        .chain(flags(site, job))
        .chain(operands.iter().map(ToString::to_string));
    pasteable(&all.collect::<Vec<_>>())
}
