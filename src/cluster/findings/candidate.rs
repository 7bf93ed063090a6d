//! A possible cause, and what the three tests say of it. `docs/causes.md` has the method.

use crate::cluster::{Advice, Edge, ErrorClass, Key, ObjectRef, Text, Time};

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// By its id.
    Finding(Text),
    /// What the task, its check, the scheduler or the agent says of itself.
    OwnError,
    /// The job, its version, when that was submitted, and the last that worked.
    Version(Key, u64, Time, Option<u64>),
    /// The allocation, the file that was rendered again, what its template reads, and when.
    Rendering(Text, Text, Text, Time),
    /// The job that provides a service, its group, and the service. No finding is open about it.
    Provider(Key, Text, Text, ProviderState),
    /// No job provides it, and it has no instance.
    AbsentService(Key),
    /// Its id and name, and what keeps work from it if anything does.
    Node(Text, Text, Option<Text>),
    /// The attributes that they share.
    Nodes(Text),
    /// A job that took the room, and whether it did so by preemption.
    Competitor(Key, bool),
    /// A job that this one needs, the variable that it reads, and when that was written.
    Variable(Key, Text, Time),
    /// The service that calls, and the one that it may not call.
    Intention(Text, Text),
    /// The network on the way to a job, and that job's address.
    Path(Key, Text),
    /// The CPU limit of a job's task.
    Limit(Key, Text),
    /// A job that uses far more than it reserved, the node's name, and of what.
    Neighbour(Key, Text, Text),
    /// The id and name of a node, and what several jobs have met with there.
    SharedOnNode(Text, Text, Text),
    /// A CSI volume, and the allocation that claims it although it has ended.
    StaleClaim(Key, Text),
    /// A CSI plugin's id.
    Plugin(Text),
    /// The last changed of the ACL policies on a job, the job, and the variable that none of them lets it read.
    Policy(Text, Key, Text),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum ProviderState {
    #[strum(serialize = "is stopped")]
    Stopped,
    #[strum(serialize = "is scaled to 0")]
    ScaledToZero,
    #[strum(serialize = "has no healthy instance")]
    Down,
    #[strum(serialize = "passes its checks")]
    Serving,
    #[strum(serialize = "passes its checks, but does not answer in time")]
    Slow,
    #[strum(serialize = "passes its checks, but answers with errors")]
    Rejecting,
}

/// What one test found.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    BeganJustBefore,
    NotHealthySince,
    HealthyAfter,
    FailingBefore,
    /// With what the healthy instances have in its place.
    HealthyWithout(Text),
    /// The same, where too few fail for that to be more than a difference.
    DiffersFrom(Text),
    EarlierVersionWorked(u64),
    NoEarlierVersionWorked,
    OnlyDependency,
    HealthyWith,
    FailingWithout,
    HealthyInstances(u64),
    HealthyAtFirst,
    PassesItsChecks,
    /// Nomad's or Consul's own fields say so.
    Stated,
    AddressInError(Text),
    NameInError,
    ClassFits(ErrorClass),
    SaysWhatToChange(ErrorClass),
    ExitsWithError,
    FieldFits(Text),
    NoFieldFits,
    WouldFit,
    NeverListened,
    AgentDoesNotAnswer,
    /// The job's settings or the cluster's addresses account for the error.
    SettingsExplain,
    CheckReachesIt,
    NewErrorInItsLog,
    OthersUnchanged,
    /// With the other jobs.
    BeganWith(Text),
    /// Its use, or its node's, is measured to be at the limit.
    AtLimit,
    /// By Nomad's fields, such as the type of the task's event, and never by an error's words.
    OtherKindOfFailure,
    Unread,
}

/// Enough for `confirmed`, alone or added up.
const DECISIVE: i32 = 5;
/// Enough for `likely`, and for a clear lead.
const TELLING: i32 = 2;

impl Fact {
    /// Above zero it speaks for the candidate, and below against.
    pub fn weight(&self) -> i32 {
        match self {
            Self::Stated | Self::AddressInError(_) => DECISIVE,
            Self::HealthyWithout(_) | Self::NameInError | Self::FieldFits(_) | Self::SettingsExplain => TELLING + 1,
            Self::BeganJustBefore
            | Self::NotHealthySince
            | Self::OnlyDependency
            | Self::SaysWhatToChange(_)
            | Self::WouldFit
            | Self::NeverListened
            | Self::AgentDoesNotAnswer
            | Self::NewErrorInItsLog
            | Self::BeganWith(_)
            | Self::AtLimit
            | Self::ExitsWithError => TELLING,
            Self::CheckReachesIt
            | Self::OthersUnchanged
            | Self::DiffersFrom(_)
            | Self::EarlierVersionWorked(_)
            | Self::ClassFits(_) => 1,
            Self::Unread => 0,
            Self::HealthyAfter | Self::PassesItsChecks => -1,
            Self::HealthyWith
            | Self::FailingWithout
            | Self::HealthyInstances(_)
            | Self::HealthyAtFirst
            | Self::NoEarlierVersionWorked => -DECISIVE,
            Self::FailingBefore | Self::NoFieldFits | Self::OtherKindOfFailure => -3 * DECISIVE,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Confidence {
    RuledOut,
    Possible,
    Likely,
    Confirmed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub cause: Cause,
    pub edge: Edge,
    /// Did it begin just before the symptom? `None` where a test has nothing to say.
    pub order: Option<Fact>,
    /// Do the failing allocations share it, and the healthy ones lack it?
    pub contrast: Option<Fact>,
    /// Does the error fit the edge?
    pub mechanism: Option<Fact>,
    pub evidence: Vec<String>,
    pub advice: Option<Advice>,
}

impl Candidate {
    pub fn new(cause: Cause, edge: Edge) -> Self {
        Self { cause, edge, order: None, contrast: None, mechanism: None, evidence: Vec::new(), advice: None }
    }

    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        [&self.order, &self.contrast, &self.mechanism].into_iter().flatten()
    }

    pub fn score(&self) -> i32 {
        self.facts().map(Fact::weight).sum()
    }

    pub fn confidence(&self) -> Confidence {
        match self.score() {
            score if score < -TELLING => Confidence::RuledOut,
            score if score < TELLING || self.facts().any(|fact| *fact == Fact::Unread) => Confidence::Possible,
            score if score < DECISIVE || self.facts().any(|fact| fact.weight() < 0) => Confidence::Likely,
            _ => Confidence::Confirmed,
        }
    }

    pub fn finding(&self) -> Option<&Text> {
        if let Cause::Finding(id) = &self.cause { Some(id) } else { None }
    }

    /// It is another finding about the same tasks.
    pub fn is_same_symptom(&self) -> bool {
        self.finding().is_some() && matches!(self.edge, Edge::Runs | Edge::Registers | Edge::Renders)
    }

    /// The one to commit to, if any. An object's own error is how a cause outside it shows, so it counts only without one.
    pub fn leader<'a>(all: impl Iterator<Item = &'a Self> + Clone) -> Option<&'a Self> {
        let likely = all.filter(|candidate| candidate.confidence() >= Confidence::Likely);
        let outside = likely.clone().filter(|candidate| candidate.cause != Cause::OwnError);
        // Two dependencies that are down are both a cause, and either leads to the incident.
        let leads = |best: &&Self| {
            let agrees = |other: &Self| other.edge == best.edge || other.finding().and(best.finding()).is_some();
            outside.clone().all(|other| agrees(other) || best.score() - other.score() >= TELLING)
        };
        let best = outside.clone().min_by_key(|candidate| -candidate.score());
        best.filter(leads).or_else(|| likely.clone().find(|candidate| candidate.cause == Cause::OwnError))
    }
}

impl Cause {
    /// What to open, for a cause that is no finding.
    pub fn object(&self) -> Option<ObjectRef> {
        Some(match self {
            Self::Version(job, version, _, good) => ObjectRef::Versions(job.clone(), good.map(|good| (good, *version))),
            Self::Rendering(allocation, path, ..) => ObjectRef::File(allocation.clone(), path.clone()),
            Self::Provider(job, ..) | Self::Competitor(job, _) | Self::Neighbour(job, ..) | Self::Limit(job, _) => {
                ObjectRef::job(job)
            }
            Self::Node(id, ..) | Self::SharedOnNode(id, ..) => ObjectRef::Node(id.clone()),
            Self::Finding(_)
            | Self::OwnError
            | Self::AbsentService(_)
            | Self::Nodes(_)
            | Self::Variable(..)
            | Self::Intention(..)
            | Self::Path(..)
            | Self::StaleClaim(..)
            | Self::Policy(..)
            | Self::Plugin(_) => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_lead_is_committed_to_and_an_own_error_comes_last() {
        let with = |cause, edge, contrast| Candidate {
            order: Some(Fact::BeganJustBefore),
            contrast,
            ..Candidate::new(cause, edge)
        };
        let own = Candidate { mechanism: Some(Fact::Stated), ..Candidate::new(Cause::OwnError, Edge::Runs) };
        let dependency = with(Cause::Finding("a".into()), Edge::Needs, None);
        let version = |contrast| {
            with(Cause::Version(Key::default(), 1, Time::default(), Some(0)), Edge::VersionOf, Some(contrast))
        };
        let leader = |all: &[&Candidate]| Candidate::leader(all.iter().copied()).map(|leader| leader.edge);
        let (close, far) = (version(Fact::EarlierVersionWorked(0)), version(Fact::HealthyWithout("version 0".into())));
        assert_eq!(leader(&[&own, &dependency]), Some(Edge::Needs));
        assert_eq!(leader(&[&dependency, &close]), None);
        assert_eq!(leader(&[&dependency, &close, &own]), Some(Edge::Runs));
        assert_eq!(leader(&[&dependency, &far]), Some(Edge::VersionOf));
    }
}
