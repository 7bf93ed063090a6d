//! What to do next, and the action that advice names. Its object is often not the subject of the finding.

use crate::cluster::{Key, SiteId, Text, UNNAMED_CLUSTER, quoted};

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
#[strum(serialize_all = "lowercase")]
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
    #[strum(serialize = "transfer-leadership")]
    TransferLeadership(Text),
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
        use RepairAction::{
            Drain, Eligible, Evaluate, Promote, Reschedule, Restart, Revert, Start, Stop, TransferLeadership,
        };
        let (job, name) = match &self.action {
            Revert(job, ..) | Start(job) | Stop(job) | Promote(job) | Evaluate(job) => (Some(job), &job.name),
            Restart(job, allocation) | Reschedule(job, allocation) => (Some(job), allocation),
            Drain(agent) | Eligible(agent) | TransferLeadership(agent) => (None, agent),
        };
        let mut arguments = vec![<&str>::from(&self.action).to_owned()];
        arguments.extend(matches!(self.action, Revert(_, _, true)).then(|| "--old-counts".into()));
        arguments.extend(flags(&self.site, job));
        arguments.extend(name.starts_with('-').then(|| "--".into()));
        arguments.push(name.to_string());
        arguments.extend(if let Revert(_, version, _) = self.action { Some(version.to_string()) } else { None });
        arguments
    }

    /// To paste.
    pub fn command(&self) -> String {
        pasteable(&self.arguments())
    }
}

fn flags(SiteId { cluster, name: region, .. }: &SiteId, job: Option<&Key>) -> impl Iterator<Item = String> {
    let cluster = (*cluster != UNNAMED_CLUSTER).then(|| format!("--cluster={cluster}"));
    [cluster, Some(format!("--region={region}")), job.map(|job| format!("--namespace={}", job.namespace))]
        .into_iter()
        .flatten()
}

fn pasteable(arguments: &[String]) -> String {
    let word = |argument: &String| argument.split('=').map(quoted).collect::<Vec<_>>().join("=");
    format!("nomadscope act {}", arguments.iter().map(word).collect::<Vec<_>>().join(" "))
}

/// For an action that repairs nothing. No operand may begin with a dash.
pub fn act_command(site: &SiteId, action: &str, job: Option<&Key>, operands: &[&Text]) -> String {
    let all =
        std::iter::once(action.to_owned()).chain(flags(site, job)).chain(operands.iter().map(ToString::to_string));
    pasteable(&all.collect::<Vec<_>>())
}
