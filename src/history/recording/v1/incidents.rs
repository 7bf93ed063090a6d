//! The stored forms of what the diagnosis concluded: candidates, investigations and incidents. They came with format 3.

use serde::{Deserialize, Serialize};

use super::convert::{Shared, Stores, stored_enum, stored_struct};
use super::diagnosis::{Diagnosis, Mute, Object, Severity};
use super::objects::{Key, SiteId};
use crate::cluster::{self, FindingState, RuleId, Text, Time};
use crate::diagnosis::rules;

stored_enum! {
    ErrorClass for cluster::ErrorClass {
        OutOfMemory, NoSpace, Certificate, AddressInUse, NameNotResolved, Refused, TimedOut, Denied, NotFound,
        BadConfiguration, Unavailable, Unknown, NoRoute,
    }

    Edge for cluster::Edge {
        Runs, Registers, Renders, VersionOf, Needs, RunsOn, HostedBy, FitsOn, ScheduledBy, RegisteredThrough, CheckedBy,
        LedBy, PeersWith, RunOf, Mounts, Commits, Advertises,
    }

    ProviderState for cluster::ProviderState { Stopped, ScaledToZero, Down, Serving, Slow, Rejecting }

    Cause for cluster::Cause {
        Finding(id: Text), OwnError, Version(job: Key, number: u64, at: Time, good: Option<u64>),
        Rendering(allocation: Text, path: Text, inputs: Text, at: Time),
        Provider(job: Key, group: Text, service: Text, state: ProviderState), AbsentService(service: Key),
        Node(id: Text, name: Text, state: Option<Text>), Nodes(shared: Text), Competitor(job: Key, preempted: bool),
        Variable(job: Key, path: Text, at: Time), Intention(source: Text, destination: Text), Path(job: Key, address: Text),
        Limit(job: Key, task: Text), Neighbour(job: Key, node: Text, of: Text), SharedOnNode(id: Text, name: Text, what: Text),
        StaleClaim(volume: Key, allocation: Text), Plugin(id: Text), Policy(name: Text, job: Key, variable: Text),
    }

    Fact for cluster::Fact {
        BeganJustBefore, NotHealthySince, HealthyAfter, FailingBefore, HealthyWithout(other: Text), DiffersFrom(other: Text),
        EarlierVersionWorked(version: u64), NoEarlierVersionWorked, OnlyDependency, HealthyWith, FailingWithout,
        HealthyInstances(count: u64), HealthyAtFirst, Stated, AddressInError(address: Text), NameInError,
        ClassFits(class: ErrorClass), SaysWhatToChange(class: ErrorClass), ExitsWithError, FieldFits(field: Text),
        NoFieldFits, WouldFit, NeverListened, AgentDoesNotAnswer, OtherKindOfFailure, Unread,
        SettingsExplain, CheckReachesIt, NewErrorInItsLog, OthersUnchanged, PassesItsChecks, BeganWith(jobs: Text), AtLimit,
    }

    RepairAction for cluster::RepairAction {
        Revert(job: Key, version: u64, with_old_counts: bool), Start(job: Key), Stop(job: Key), Promote(job: Key),
        Evaluate(job: Key), Restart(job: Key, id: Text), Reschedule(job: Key, id: Text), Drain(node: Text),
        Eligible(node: Text), TransferLeadership(address: Text),
        Set(job: Key, group: Text, task: Text, resource: TaskResource, amount: u64), Edit(job: Key), Retry(job: Key),
        SetVariable(variable: Key), SetKey(key: Text), AllowCalls(source: Text, destination: Text),
        ResumeBroker,
    }

    TaskResource for cluster::TaskResource { Memory, MemoryMax, Cpu }

    BlindSpot for cluster::BlindSpot { Unreadable, Starting, BeingRead }
}

stored_struct! {
    Repair for cluster::Repair { site: SiteId, action: RepairAction }

    Advice for cluster::Advice { next: Text, command: Text, repair: Option<Repair> }

    Quote for cluster::Quote { line: Option<Text>, class: ErrorClass }

    Evidence for cluster::Evidence { text: Text, quote: Option<Quote> }

    Candidate for cluster::Candidate {
        cause: Cause, edge: Edge, order: Option<Fact>, contrast: Option<Fact>, mechanism: Option<Fact>,
        evidence: Vec<Text>, advice: Option<Advice>,
    }

    Investigation for cluster::Investigation {
        group: Text, region: Option<SiteId>, reason: Option<Evidence>, sample: Option<Text>, evidence: Vec<Evidence>,
        candidates: Vec<Candidate>, awaits_checks: bool, #[serde(default)] awaits_logs: Vec<Text>,
        #[serde(default)] replacement_would_fail: bool, ruled_out: Vec<Text>, missing: Vec<Text>,
        advice: Option<Advice>, repair_under_way: Option<Advice>,
    }

    WorstMoment for cluster::WorstMoment { at: Time, severity: Severity, summaries: Vec<Text>, objects: u64, #[serde(default)] critical: u64,
        #[serde(default)] counts_instances: bool }

    RankedFinding for cluster::RankedFinding { finding: Shared<Finding>, depth: usize }

    Incident for cluster::Incident {
        id: Text, cause_ids: Vec<Text>, since: Time, root: Shared<Finding>, findings: Vec<RankedFinding>,
        summary_of_nodes: Option<Text>, last_cause: Option<Shared<Finding>>, has_lost_cause: bool,
        recovering_since: Option<Time>, worst: Option<WorstMoment>,
    }

    NotChecked for cluster::NotChecked {
        cluster: Text, site: Option<SiteId>, rules: Vec<Text>, reason: Text, blind_spot: Option<BlindSpot>,
    }
}

impl Stores<RuleId> for Text {
    fn store(rule: RuleId) -> Self {
        rule.into()
    }

    fn load(self) -> RuleId {
        rules::stored_id(&self)
    }
}

/// One that has ended, or that an incident holds.
#[derive(Serialize, Deserialize)]
pub struct Finding {
    id: Text,
    rule: Text,
    site: SiteId,
    since: Time,
    worst: Severity,
    subject: Object,
    diagnosis: Diagnosis,
    /// Before format 3: the cause's id, and whether the link rests on timing alone.
    #[serde(default, skip_serializing)]
    cause: Option<(Text, bool)>,
    #[serde(default)]
    leader: Option<Candidate>,
    #[serde(default)]
    investigation: Option<Shared<Investigation>>,
    #[serde(default)]
    is_symptom: bool,
    #[serde(default)]
    is_suspected: bool,
    #[serde(default)]
    details: Details,
}

/// What only matters while a finding is open.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Details {
    related: Vec<Object>,
    repair: Option<Repair>,
    needs_job_change: bool,
    may_be_a_start: bool,
    began: Option<Time>,
    unverified_since: Option<Time>,
    faded_at: Option<Time>,
    acknowledged: bool,
    repaired_at: Option<Time>,
    mute: Option<Mute>,
}

impl Stores<cluster::Finding> for Finding {
    fn store(finding: cluster::Finding) -> Self {
        let cluster::Finding {
            id,
            rule,
            site,
            standing,
            since,
            signal,
            worst,
            cause,
            investigation,
            unverified_since,
            faded_at,
            acknowledged,
            repaired_at,
            mute,
        } = finding;
        let details = Details {
            related: Stores::store(signal.related.clone()),
            repair: Stores::store(signal.repair.clone()),
            needs_job_change: signal.needs_job_change,
            may_be_a_start: signal.may_be_a_start,
            began: signal.since,
            mute: Stores::store(mute),
            unverified_since,
            faded_at,
            acknowledged,
            repaired_at,
        };
        let (is_symptom, is_suspected) = (!signal.is_cause, standing == FindingState::Suspected);
        let (subject, leader, investigation) = Stores::store((signal.subject.clone(), cause, investigation));
        let (site, worst, diagnosis) = Stores::store((site, worst, signal));
        Self {
            id,
            rule: rule.into(),
            site,
            since,
            worst,
            subject,
            diagnosis,
            cause: None,
            leader,
            investigation,
            is_symptom,
            is_suspected,
            details,
        }
    }

    fn load(self) -> cluster::Finding {
        let Details {
            related,
            repair,
            needs_job_change,
            may_be_a_start,
            began,
            unverified_since,
            faded_at,
            acknowledged,
            repaired_at,
            mute,
        } = self.details;
        let linked = self.cause.map(|(id, is_likely)| cluster::Candidate {
            mechanism: (!is_likely).then_some(cluster::Fact::Stated),
            order: Some(cluster::Fact::BeganJustBefore),
            ..cluster::Candidate::new(cluster::Cause::Finding(id), cluster::Edge::Needs)
        });
        cluster::Finding {
            id: self.id,
            rule: rules::stored_id(&self.rule),
            site: self.site.load(),
            standing: if self.is_suspected { FindingState::Suspected } else { FindingState::Confirmed },
            since: self.since,
            signal: cluster::Signal {
                subject: self.subject.load(),
                is_cause: !self.is_symptom,
                related: related.load(),
                repair: repair.load(),
                since: began,
                needs_job_change,
                may_be_a_start,
                ..self.diagnosis.load()
            },
            worst: self.worst.load(),
            cause: self.leader.map(Stores::load).or(linked),
            investigation: self.investigation.load(),
            mute: mute.load(),
            unverified_since,
            faded_at,
            acknowledged,
            repaired_at,
        }
    }
}
