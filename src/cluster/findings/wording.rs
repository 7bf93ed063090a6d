//! The sentences about causes, findings and incidents. They are made last, and no code reads them.

use std::fmt;

use crate::cluster::{
    Candidate, Cause, Confidence, ErrorClass, Evidence, Fact, Finding, Incident, ProviderState, Quote, Text, Time,
    listed, without_stamp,
};

/// The `kind` of a step or a candidate in the JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum ObjectKind {
    #[default]
    Job,
    Service,
    Allocation,
    Node,
    ConsulNode,
    Nodes,
    Server,
    Region,
    Vault,
    Change,
    Variable,
    Intention,
    Path,
    Limit,
    Volume,
    Plugin,
    Policy,
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BeganJustBefore => write!(f, "it came just before the failure"),
            Self::NotHealthySince => write!(f, "no instance has been healthy since"),
            Self::HealthyAfter => write!(f, "the job ran on for minutes after it"),
            Self::FailingBefore => write!(f, "the job was failing before it"),
            Self::HealthyWithout(other) => write!(f, "the job is healthy on {other}"),
            Self::DiffersFrom(other) => write!(f, "the same version runs well on {other}"),
            Self::EarlierVersionWorked(version) => write!(f, "version {version} was healthy"),
            Self::NoEarlierVersionWorked => write!(f, "no earlier version is known to have worked"),
            Self::OnlyDependency => write!(f, "it is the only service that the job needs"),
            Self::HealthyWith => write!(f, "other instances share it, and are healthy"),
            Self::FailingWithout => write!(f, "the job fails without it too"),
            Self::HealthyInstances(1) => write!(f, "it has 1 healthy instance"),
            Self::HealthyInstances(count) => write!(f, "it has {count} healthy instances"),
            Self::HealthyAtFirst => write!(f, "it was healthy before this began"),
            Self::Stated => write!(f, "the cluster's own state says so"),
            Self::AddressInError(address) => write!(f, "the error names its address, {address}"),
            Self::NameInError => write!(f, "the error names it"),
            Self::ClassFits(class) => write!(f, "it can cause an error of the class \"{class}\""),
            Self::SaysWhatToChange(class) => write!(f, "its own error, of the class \"{class}\", says what to change"),
            Self::ExitsWithError => write!(f, "the task logs an error and exits"),
            Self::FieldFits(field) => write!(f, "it changed {field}"),
            Self::WouldFit => write!(f, "the group would fit there otherwise"),
            Self::AgentDoesNotAnswer => write!(f, "its agent is down, frozen or off the network"),
            Self::NeverListened => write!(f, "the task runs, and has never listened where it is checked"),
            Self::SettingsExplain => write!(f, "its settings account for the error"),
            Self::CheckReachesIt => write!(f, "its own check reaches it at that address"),
            Self::NewErrorInItsLog => write!(f, "its own log has a new error"),
            Self::OthersUnchanged => write!(f, "the job that calls it was healthy, and has not changed since"),
            Self::PassesItsChecks => write!(f, "it passes its checks"),
            Self::BeganWith(jobs) => write!(f, "the same befell {jobs} there"),
            Self::AtLimit => write!(f, "the measured use is at the limit"),
            Self::NoFieldFits => write!(f, "it changed nothing that can cause this"),
            Self::OtherKindOfFailure => write!(f, "it cannot cause this kind of failure"),
            Self::Unread => write!(f, "what would tell has not been read"),
        }
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = &self.text;
        match &self.quote {
            None => write!(f, "{text}"),
            Some(Quote { line: Some(line), .. }) => write!(f, "{text}: {line}"),
            Some(Quote { class: ErrorClass::Unknown, .. }) => write!(f, "{text}: (not recorded)"),
            Some(Quote { class, .. }) => write!(f, "{text}: (not recorded; its class is \"{class}\")"),
        }
    }
}

/// The words for a cause that is no finding.
pub struct CauseWords {
    pub kind: ObjectKind,
    pub name: String,
    /// To begin an incident's title.
    pub title: String,
    /// To follow the summary of the finding that it explains.
    pub briefly: String,
}

impl Cause {
    pub fn words(&self) -> Option<CauseWords> {
        let words = |kind, name: &dyn fmt::Display, title: String, briefly: Option<String>| {
            Some(CauseWords { kind, name: name.to_string(), briefly: briefly.unwrap_or_else(|| title.clone()), title })
        };
        match self {
            Self::Finding(_) | Self::OwnError => None,
            Self::Version(job, number, ..) => {
                let (name, title) = (format!("version {number}"), format!("version {number} of {job} fails"));
                words(ObjectKind::Change, &name, title, Some(format!("since {name}")))
            }
            Self::Rendering(_, _, inputs, _) => {
                let briefly = Some("since its template was rendered again".into());
                words(ObjectKind::Change, &format!("a change to {inputs}"), format!("{inputs} changed"), briefly)
            }
            Self::Provider(job, .., state) => words(
                ObjectKind::Job,
                &job.name,
                format!("{job} {state}"),
                Some(format!("{job}, which it needs, {state}")),
            ),
            Self::AbsentService(service) => {
                words(ObjectKind::Service, &service.name, format!("{} has no instance", service.name), None)
            }
            Self::Node(_, name, Some(state)) => words(ObjectKind::Node, name, format!("{name} is {state}"), None),
            Self::Node(_, name, None) => {
                words(ObjectKind::Node, name, format!("{name} fails a task"), Some(format!("only on {name}")))
            }
            Self::Nodes(shared) => words(ObjectKind::Nodes, shared, format!("only nodes with {shared} fail it"), None),
            Self::Competitor(job, true) => words(ObjectKind::Job, &job.name, format!("{job} preempted it"), None),
            Self::Competitor(job, false) => words(ObjectKind::Job, &job.name, format!("{job} took the room"), None),
            Self::Variable(job, path, _) => {
                words(ObjectKind::Variable, path, format!("the variable {path}, which {job} reads, changed"), None)
            }
            Self::Intention(source, destination) => words(
                ObjectKind::Intention,
                destination,
                format!("Consul's intentions deny calls from {source} to {destination}"),
                None,
            ),
            Self::Path(job, address) => words(
                ObjectKind::Path,
                &job.name,
                format!("connections to {job} at {address} do not get through"),
                None,
            ),
            Self::Limit(job, task) => {
                words(ObjectKind::Limit, &job.name, format!("task {task} of {job} is throttled at its CPU limit"), None)
            }
            Self::Neighbour(job, node, what) => {
                words(ObjectKind::Job, &job.name, format!("{job} takes the {what} of {node}"), None)
            }
            Self::SharedOnNode(_, name, what) => words(ObjectKind::Node, name, format!("on {name}, {what}"), None),
            Self::StaleClaim(volume, holder) => words(
                ObjectKind::Volume,
                &volume.name,
                format!("the volume {volume} is claimed by {}, an allocation that has ended", holder.short()),
                None,
            ),
            Self::Policy(name, job, variable) => words(
                ObjectKind::Policy,
                name,
                format!("the ACL policy {name} does not let {job} read the variable {variable}"),
                None,
            ),
            Self::Plugin(id) => words(ObjectKind::Plugin, id, format!("the CSI plugin {id} is down"), None),
        }
    }

    /// As the last step of a chain.
    pub fn sentence(&self, now: Time) -> String {
        match self {
            Self::Version(job, number, at, _) => {
                format!("it began with version {number} of {job}, submitted at {}Z", at.clock_seen_from(now))
            }
            Self::Rendering(_, path, inputs, at) => {
                format!("its template, which reads {inputs}, rendered {path} again at {}Z", at.clock_seen_from(now))
            }
            Self::Provider(job, _, service, state) => {
                format!("it needs the service {service}, and the job {job}, which provides it, {state}")
            }
            Self::AbsentService(service) => {
                let namespace = service.namespace.clone().non_empty();
                let place = namespace.map_or("Consul".into(), |namespace| format!("Nomad's namespace {namespace}"));
                format!(
                    "it needs the service {}, which has no instance in {place}, and no job provides it there",
                    service.name
                )
            }
            Self::Variable(job, path, at) => {
                format!("the variable {path}, which {job} reads, was written at {}Z", at.clock_seen_from(now))
            }
            Self::Node(_, name, Some(state)) => format!("{name} would fit it, but is {state}"),
            Self::Node(_, name, None) => format!("it fails only on {name}"),
            Self::Competitor(job, true) => format!("{job} has a higher priority, and preempted it"),
            _ => self.words().map(|words| words.title).unwrap_or_default(),
        }
    }

    /// `the service db`, `version 3`
    pub fn subject(&self) -> Option<String> {
        match self {
            Self::Provider(_, _, service, _) => Some(format!("the service {service}")),
            Self::AbsentService(service) => Some(format!("the service {}", service.name)),
            Self::Path(job, _) => Some(format!("the path to {job}")),
            _ => self.words().map(|words| words.name),
        }
    }

    /// Otherwise it is one more symptom, as a dependency is that is down for no known reason.
    pub fn explains_itself(&self) -> bool {
        !matches!(self, Self::Finding(_) | Self::Provider(.., ProviderState::Down | ProviderState::Serving))
    }
}

impl Candidate {
    pub fn speaking(&self, is_for: bool) -> Vec<String> {
        self.facts().filter(|fact| (fact.weight() > 0) == is_for).map(Fact::to_string).collect()
    }

    /// `likely ` for all but a confirmed one.
    pub fn hedge(&self) -> &'static str {
        if self.confidence() == Confidence::Confirmed { "" } else { "likely " }
    }
}

impl Finding {
    /// The rule's summary, with the cause if that is no finding, and with the words that say most.
    pub fn summary(&self) -> String {
        let cause = self.leader().and_then(|leader| {
            let hedge = if matches!(leader.cause, Cause::Version(..)) { leader.hedge() } else { "" };
            Some(format!("{hedge}{}", leader.cause.words()?.briefly))
        });
        let parts = [Some(self.signal.summary.clone()), cause, self.reason().map(Evidence::to_string)];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    /// How a job's instances fail, in the words that say most. `None` for any other finding.
    pub fn failure(&self) -> Option<String> {
        let words = self.reason().and_then(|reason| match &reason.quote {
            Some(Quote { line: Some(line), .. }) => Some(without_stamp(line).to_owned()),
            Some(Quote { class: ErrorClass::Unknown, .. }) => None,
            Some(_) => Some(format!("{}; {reason}", self.signal.problem)),
            None => Some(reason.text.clone()),
        });
        (!self.signal.problem.is_empty()).then(|| words.unwrap_or_else(|| self.signal.problem.clone()))
    }

    /// What it says itself, without a cause that lies outside it.
    pub fn own_words(&self) -> String {
        match (self.signal.job().zip(self.failure()), self.reason()) {
            (Some((job, failure)), _) => format!("{job} fails: {failure}"),
            (None, Some(reason)) => format!("{}; {reason}", self.signal.summary),
            (None, None) => self.signal.summary.clone(),
        }
    }

    /// For the last finding of a chain: its cause, or for want of one what it says.
    pub fn cause_in_brief(&self) -> String {
        self.origin().and_then(|leader| leader.cause.words()).map_or_else(|| self.own_words(), |words| words.title)
    }

    pub fn ruled_out(&self) -> Vec<String> {
        let Some(found) = &self.investigation else { return Vec::new() };
        let weighed = found.candidates.iter().filter(|candidate| candidate.confidence() == Confidence::RuledOut);
        let line = |candidate: &Candidate| {
            let subject = candidate.cause.subject().or_else(|| candidate.evidence.first().cloned())?;
            Some(format!("{subject}: {}", candidate.speaking(false).join(", and ")))
        };
        weighed.filter_map(line).chain(found.ruled_out.iter().cloned()).collect()
    }

    /// What was read, then what speaks of the cause, then what the rule saw.
    pub fn evidence(&self, now: Time) -> Vec<String> {
        let read = self.investigation.iter().flat_map(|found| &found.evidence).map(Evidence::to_string);
        let sentence = self.origin().map(|leader| leader.cause.sentence(now));
        let of_cause = self.leader().into_iter().flat_map(|leader| &leader.evidence);
        read.chain(sentence).chain(of_cause.chain(&self.signal.evidence).cloned()).collect()
    }
}

impl Incident {
    /// One line that says what broke.
    pub fn cause(&self) -> String {
        let cause = match &self.summary_of_nodes {
            Some(summary) => summary.clone(),
            // A notice, such as an election, says nothing of the harm.
            None if self.root.origin().is_none() && self.to_repair().id != self.root.id => {
                format!("{}; then {}", self.root.own_words(), self.to_repair().own_words())
            }
            None => self.root.cause_in_brief(),
        };
        format!("{}{cause}", if self.has_lost_cause { "recovering: " } else { "" })
    }

    /// The cause first, and then the jobs that it hurts.
    pub fn title(&self) -> String {
        let mut hurt: Vec<Text> = Vec::new();
        let own = self.root.signal.job().map(|job| job.name);
        let jobs = self.findings.iter().filter_map(|ranked| ranked.finding.signal.names.job.as_ref());
        for job in jobs.filter(|job| own.as_ref() != Some(job)).take(100) {
            hurt.extend((!hurt.contains(job)).then(|| job.clone()));
        }
        let effect = self.root.origin().filter(|_| self.summary_of_nodes.is_none()).map(|leader| {
            let hedge = if leader.confidence() == Confidence::Confirmed { "" } else { " (likely the cause)" };
            format!("{hedge}: {}", self.root.signal.summary)
        });
        let others = if hurt.is_empty() { String::new() } else { format!("; it also hurts {}", listed(hurt, 3)) };
        format!("{}{}{others}", self.cause(), effect.unwrap_or_default())
    }
}
