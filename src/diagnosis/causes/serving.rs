//! A dependency that passes its checks, and that a task's errors name all the same: it, its variables, or the path to it.

use super::caller::is_between_words;
use super::failing_group::FailingGroup;
use super::inquiry::Inquiry;
use super::logs;
use super::renderings::last_variable_write;
use crate::diagnosis::changes::SOON_AFTER;
use crate::diagnosis::jobs::tasks::described;
use crate::diagnosis::prelude::*;

/// A dependency that has just died passes its checks for a few seconds more.
const OUTLASTS_CHECKS: Duration = seconds(10);
const JUST_BEFORE: Duration = seconds(300);
/// Each costs the reads of a log.
const MOST_EXAMINED: usize = 2;

struct Callee<'a> {
    spec: &'a Spec,
    group: &'a Group,
    service: Text,
    instance: &'a Allocation,
    /// The caller's error, and the instance's address if the error has that.
    error: Text,
    address: Option<Text>,
}

/// A client library is named after its server, as the server's task and its image often are.
fn names<'a>(service: &'a Text, group: &'a Group) -> impl Iterator<Item = &'a str> {
    let images = group.tasks.iter().filter_map(|task| task.image.rsplit('/').next()?.split([':', '@']).next());
    std::iter::once(&**service)
        .chain(images)
        .chain(group.tasks.iter().map(|task| &*task.name))
        .filter(|name| !name.is_empty())
}

fn callee<'a>(inquiry: &Inquiry<'a>, failing: &FailingGroup, candidate: &Candidate) -> Option<Callee<'a>> {
    let Cause::Provider(job, group, service, ProviderState::Serving) = &candidate.cause else { return None };
    let workload = &inquiry.cx.site.workload;
    let spec = workload.current_spec(job)?;
    let group = spec.group(group)?;
    let instances = || workload.of_job(job).filter(|each| each.group == group.name && each.is_live());
    let by_address = inquiry.errors.iter().find_map(|error| {
        addresses_in(error).find_map(|(host, port)| {
            let instance =
                instances().find(|each| each.ports().iter().any(|own| own.host == host && own.value == port))?;
            Some((instance, error, Some(endpoint(&host, port).into())))
        })
    });
    // A name that the caller has too, such as `server`, says nothing, and nor does one that it could not look up.
    let is_own = |name: &str| failing.group.is_some_and(|own| names(&failing.job.name, own).any(|other| other == name));
    let is_named = |error: &&Text| {
        let has = |name: &str| *service == name || error.contains(&format!("{name}."));
        addresses_in(error).next().is_none()
            && ErrorClass::of(error) != ErrorClass::NameNotResolved
            && names(service, group).any(|name| {
                !is_own(name) && has(name) && error.split(is_between_words).any(|word| word.eq_ignore_ascii_case(name))
            })
    };
    let (instance, error, address) =
        by_address.or_else(|| Some((instances().next()?, inquiry.errors.iter().find(is_named)?, None)))?;
    Some(Callee { spec, group, service: service.clone(), instance, error: error.clone(), address })
}

impl<'a> Callee<'a> {
    fn mechanism(&self) -> Fact {
        self.address.clone().map_or(Fact::NameInError, Fact::AddressInError)
    }

    fn candidate(&self, cause: Cause) -> Candidate {
        Candidate { mechanism: Some(self.mechanism()), ..Candidate::new(cause, Edge::Needs) }
    }

    fn blamed(&self, state: ProviderState) -> Candidate {
        let job = &self.spec.job.key;
        let advice = Advice::new(
            format!("Read what {job} logs, and what it uses."),
            format!("nomadscope why {}", quoted(&job.to_string())),
        );
        let cause = Cause::Provider(job.clone(), self.group.name.clone(), self.service.clone(), state);
        Candidate { contrast: Some(Fact::PassesItsChecks), advice: Some(advice), ..self.candidate(cause) }
    }

    /// Only a test from inside the caller can show where on the way a connection ends.
    fn path(&self, inquiry: &Inquiry, caller: &Allocation, address: &Text, is_shown: bool) -> Candidate {
        let job = &self.spec.job.key;
        let next = format!(
            "Look for a firewall or a missing route from {} to {}. A test from inside the task shows whether it is still so.",
            caller.node_name, self.instance.node_name
        );
        let command = act_command(&inquiry.cx.site.id, "test-connection", Some(&caller.job), &[&caller.id, address]);
        let fact = if is_shown { Fact::CheckReachesIt } else { Fact::Unread };
        Candidate {
            contrast: Some(fact),
            mechanism: Some(Fact::ClassFits(ErrorClass::of(&self.error))),
            advice: Some(Advice::new(next, command)),
            ..Candidate::new(Cause::Path(job.clone(), address.clone()), Edge::Needs)
        }
    }

    fn changed_variable(&self, inquiry: &mut Inquiry<'a>, began: Option<Time>) -> Option<Candidate> {
        let (job, now) = (&self.spec.job.key, inquiry.cx.now);
        let write = self.group.configuration.iter().find_map(|file| last_variable_write(inquiry, job, file))?;
        let is_just_before = write.at > self.instance.created.min(self.spec.job.submitted)
            && began.unwrap_or(now).since(write.at) < JUST_BEFORE;
        let next =
            format!("Give the jobs that call {job} what was written to {}, or put its old value back.", write.subject);
        (is_just_before && began.is_none_or(|began| write.at <= began + seconds(3))).then(|| Candidate {
            order: Some(Fact::BeganJustBefore),
            contrast: Some(Fact::PassesItsChecks),
            advice: Some(Advice::to_repair(
                next,
                &inquiry.cx.site.id,
                RepairAction::SetVariable(write.subject.clone()),
            )),
            ..self.candidate(Cause::Variable(job.clone(), write.subject.name.clone(), write.at))
        })
    }

    fn new_error(&self, inquiry: &mut Inquiry<'a>) -> Option<Evidence> {
        let now = inquiry.cx.now;
        let task = self.instance.tasks().iter().find(|task| self.group.is_main_task(&task.name))?;
        let pattern = logs::read(inquiry, self.instance, &task.name, now)?.new_error(now)?;
        let text = format!("{} logs, {}", self.spec.job.key, counted(pattern.count, "time"));
        Some(Evidence::quoting(text, inquiry.shown(&pattern.example)))
    }

    fn weigh(&self, inquiry: &mut Inquiry<'a>, failing: &FailingGroup) -> Option<Candidate> {
        let (cx, class, caller) = (inquiry.cx, ErrorClass::of(&self.error), failing.leading.allocation);
        let pattern = inquiry
            .log
            .and_then(|read| read.log?.patterns.iter().find(|own| inquiry.shown(&own.example) == self.error));
        let began = pattern.filter(|own| !own.may_be_older).and_then(|own| own.first).filter(|at| *at <= cx.now);
        let span = pattern.and_then(|own| Some(own.last?.since(own.first?)));
        let is_lasting = span.map_or(pattern.is_some_and(|own| own.count > REPEATS), |span| span >= OUTLASTS_CHECKS)
            || cx.now.since(*failing.began.end()) >= OUTLASTS_CHECKS * 2;
        let has_worked = failing
            .allocations
            .iter()
            .any(|own| own.deployment_healthy == Some(true) && own.job_version == caller.job_version);
        let was_connected = match class {
            ErrorClass::Refused | ErrorClass::NoRoute => Some(false),
            ErrorClass::TimedOut => was_connected(&self.error),
            _ => Some(true),
        };
        if was_connected != Some(true) {
            let is_checked = self.group.services.iter().any(|service| service.has_checks)
                && cx.cluster.health_of(cx.site, self.instance, cx.now).is_healthy();
            return Some(self.path(
                inquiry,
                caller,
                self.address.as_ref()?,
                is_checked && is_lasting && was_connected.is_some(),
            ));
        }
        // A caller that has never worked may ask for the wrong thing, and so may one whose siblings are served.
        if !has_worked || failing.well.iter().any(|well| well.is_wanted()) {
            return None;
        }
        if let Some(variable) = self.changed_variable(inquiry, began) {
            return Some(variable);
        }
        let state = if class == ErrorClass::TimedOut { ProviderState::Slow } else { ProviderState::Rejecting };
        let logged = self.new_error(inquiry);
        let is_of_capacity = matches!(
            class,
            ErrorClass::TimedOut | ErrorClass::OutOfMemory | ErrorClass::NoSpace | ErrorClass::Unavailable
        );
        let created = self.instance.created;
        let was_replaced = self.address.is_some()
            && created > caller.created
            && began.is_some_and(|at| at >= created && at.since(created) < SOON_AFTER);
        let order = match () {
            () if logged.is_some() => Fact::NewErrorInItsLog,
            () if was_replaced => Fact::BeganJustBefore,
            () => is_of_capacity.then_some(Fact::OthersUnchanged)?,
        };
        inquiry.found.evidence.extend(logged);
        let evidence = was_replaced
            .then(|| format!("{} was placed at {}Z", described(self.instance), created.clock_seen_from(cx.now)));
        Some(Candidate { order: Some(order), evidence: evidence.into_iter().collect(), ..self.blamed(state) })
    }
}

pub fn weigh<'a>(inquiry: &mut Inquiry<'a>, failing: &FailingGroup<'a>) {
    let all = inquiry.found.candidates.iter().enumerate();
    let callees: Vec<_> =
        all.filter_map(|(place, own)| Some((place, callee(inquiry, failing, own)?))).take(MOST_EXAMINED).collect();
    for (place, callee) in callees {
        match (callee.weigh(inquiry, failing), inquiry.found.candidates.get_mut(place)) {
            (Some(found), Some(known)) if matches!(found.cause, Cause::Provider(..)) => *known = found,
            (Some(found), _) => {
                let is_in_doubt = found.confidence() < Confidence::Likely;
                inquiry.found.advice = inquiry.found.advice.take().or(found.advice.clone().filter(|_| is_in_doubt));
                inquiry.add(found);
            }
            (None, _) => {}
        }
    }
}
