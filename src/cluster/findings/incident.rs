//! One cause and all the findings that it explains. It is what is counted, announced, muted, recorded and reported.

use std::sync::Arc;

use crate::cluster::{Finding, Repair, Severity, Text, Time};

#[derive(Clone, Debug)]
pub struct Incident {
    /// It stays the same as the cause becomes clearer.
    pub id: Text,
    /// The id that a console would give it that had only just started, for each cause that it has had. The last is today's.
    pub cause_ids: Vec<Text>,
    pub since: Time,
    /// The finding that is nearest to the cause. It is kept once the cause has gone.
    pub root: Arc<Finding>,
    /// Each effect comes after its cause. Those that are muted are among them.
    pub findings: Vec<RankedFinding>,
    /// For many nodes that have the same symptom and no known cause: what they share.
    pub summary_of_nodes: Option<String>,
    /// The last `root` that showed a cause. An incident's last findings are often about tasks that run again.
    pub last_cause: Option<Arc<Finding>>,
    /// Its cause has gone, and what that hurt has yet to recover.
    pub has_lost_cause: bool,
    /// Since when it has held findings that its cause no longer explains.
    pub recovering_since: Option<Time>,
    /// `None` until it has been an alarm.
    pub worst: Option<WorstMoment>,
}

#[derive(Clone, Debug)]
pub struct RankedFinding {
    pub finding: Arc<Finding>,
    /// How many causes are above it.
    pub depth: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WorstMoment {
    pub at: Time,
    pub severity: Severity,
    /// The rule's own summary of the worst finding about each object that was hurt.
    pub summaries: Vec<String>,
    /// How many objects that was, since only the first few have a summary.
    pub objects: u64,
    /// Of those, how many were critical.
    pub critical: u64,
    /// Every summary says how many instances were healthy.
    pub counts_instances: bool,
}

impl Incident {
    pub fn new(id: Text, root: Arc<Finding>, since: Time) -> Self {
        let (findings, summary_of_nodes, last_cause, has_lost_cause, recovering_since, worst) = Default::default();
        Self {
            cause_ids: vec![id.clone()],
            id,
            since,
            root,
            findings,
            summary_of_nodes,
            last_cause,
            has_lost_cause,
            recovering_since,
            worst,
        }
    }

    /// As it is kept once it has ended.
    pub fn ended(&self) -> Self {
        Self { root: Arc::clone(self.last_cause.as_ref().unwrap_or(&self.root)), has_lost_cause: false, ..self.clone() }
    }

    /// A mute of any of these covers it.
    pub fn ids(&self) -> impl Iterator<Item = &Text> {
        std::iter::once(&self.id).chain(&self.cause_ids)
    }

    pub fn unmuted(&self) -> impl Iterator<Item = &Arc<Finding>> + Clone {
        self.findings.iter().map(|ranked| &ranked.finding).filter(|finding| finding.mute.is_none())
    }

    pub fn holds(&self, finding: &str) -> bool {
        self.findings.iter().any(|ranked| ranked.finding.id == finding)
    }

    /// Of its worst confirmed finding that is not muted.
    pub fn severity(&self) -> Option<Severity> {
        self.unmuted().filter(|finding| finding.is_confirmed()).map(|finding| finding.signal.severity).max()
    }

    pub fn is_alarm(&self) -> bool {
        self.severity() > Some(Severity::Info)
    }

    /// Whether a finding that is only suspected would make it an alarm, or a worse one.
    pub fn may_get_worse(&self) -> bool {
        let severity = self.severity().unwrap_or_default();
        self.unmuted().any(|finding| finding.signal.severity > severity)
    }

    /// The finding whose advice is the incident's. A mere notice, such as an election that is over, leaves nothing to repair.
    pub fn to_repair(&self) -> &Arc<Finding> {
        let mut all = std::iter::once(&self.root).chain(self.findings.iter().map(|ranked| &ranked.finding));
        all.find(|finding| finding.signal.severity > Severity::Info).unwrap_or(&self.root)
    }

    pub fn prepare_to_record(&mut self, keeps_quotes: bool) {
        let members = self.findings.iter_mut().map(|ranked| &mut ranked.finding);
        for finding in members.chain([&mut self.root]).chain(&mut self.last_cause) {
            Arc::make_mut(finding).prepare_to_record(keeps_quotes);
        }
    }

    pub fn repair(&self) -> Option<Repair> {
        self.to_repair().advice().repair.filter(|_| !self.has_lost_cause)
    }
}
