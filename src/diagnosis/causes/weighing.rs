//! The three tests, which every candidate for a failing group gets: order, contrast and mechanism.

use super::failing_group::FailingGroup;
use crate::diagnosis::jobs::failures::{FailureMode, TaskFailure};
use crate::diagnosis::prelude::*;

/// A service may stop answering a moment before its task ends, and two nodes' clocks differ.
const SLACK: Duration = seconds(3);
/// Connections and caches outlive a dependency by up to about this long.
const JUST_BEFORE: Duration = seconds(300);

/// Something abnormal or lately changed, at the end of an edge out of the group.
pub struct Reached<'a> {
    pub cause: Cause,
    pub edge: Edge,
    /// The earliest and the latest that it can have begun, if anything tells.
    pub began: Option<RangeInclusive<Time>>,
    /// Whether an allocation is exposed to it.
    pub touches: &'a dyn Fn(&Allocation) -> bool,
    /// What an allocation that is not exposed has in its place.
    pub instead: &'a dyn Fn(&Allocation) -> Text,
}

impl Reached<'_> {
    /// For something to which every allocation of the group is exposed.
    pub fn by_all(cause: Cause, edge: Edge, began: Option<RangeInclusive<Time>>) -> Self {
        Self { cause, edge, began, touches: &|_| true, instead: &|_| Text::default() }
    }

    /// `errors` are the group's own words. A caller may then replace a test's fact with a more specific one.
    pub fn weigh(self, group: &FailingGroup, errors: &[Text]) -> Candidate {
        Candidate {
            order: self.began.as_ref().map(|began| order(group, began)),
            contrast: contrast(group, &self),
            mechanism: mechanism(group, self.edge, errors),
            ..Candidate::new(self.cause, self.edge)
        }
    }
}

fn order(group: &FailingGroup, cause: &RangeInclusive<Time>) -> Fact {
    let has_been_healthy =
        |allocation: &&Allocation| allocation.deployment_healthy == Some(true) || allocation.created < *cause.end();
    if *group.began.end() + SLACK < *cause.start() {
        Fact::FailingBefore
    } else if group.began.start().since(*cause.end()) <= JUST_BEFORE {
        Fact::BeganJustBefore
    } else if group.allocations.iter().any(has_been_healthy) {
        Fact::HealthyAfter
    } else {
        Fact::NotHealthySince
    }
}

fn contrast(group: &FailingGroup, Reached { touches, instead, .. }: &Reached) -> Option<Fact> {
    let mut failing = group.failures.iter().filter(|failure| failure.is_lasting && failure.allocation.is_wanted());
    let healthy = || group.well.iter().filter(|allocation| allocation.is_wanted());
    if !touches(group.leading.allocation) || failing.any(|failure| !touches(failure.allocation)) {
        Some(Fact::FailingWithout)
    } else if healthy().any(|allocation| touches(allocation)) {
        Some(Fact::HealthyWith)
    } else {
        let others: BTreeSet<Text> = healthy().map(|allocation| instead(allocation)).collect();
        (!others.is_empty()).then(|| Fact::HealthyWithout(listed(others, 3).into()))
    }
}

fn mechanism(group: &FailingGroup, edge: Edge, errors: &[Text]) -> Option<Fact> {
    let fits = |class: &ErrorClass| match edge {
        Edge::Needs => class.is_of_a_connection(),
        // What a machine brings about, where the same program works on another.
        Edge::HostedBy => !matches!(
            class,
            ErrorClass::Unknown | ErrorClass::BadConfiguration | ErrorClass::TimedOut | ErrorClass::Unavailable
        ),
        Edge::VersionOf | Edge::Renders => class.says_what_to_change(),
        _ => false,
    };
    if edge == Edge::Needs && !may_lack_a_service(&group.leading) {
        return Some(Fact::OtherKindOfFailure);
    }
    errors.iter().map(|error| ErrorClass::of(error)).find(fits).map(Fact::ClassFits)
}

/// A task that its driver could not start, or that the kernel killed, has not missed another service.
fn may_lack_a_service(failure: &TaskFailure) -> bool {
    match failure.mode {
        FailureMode::Check(..) => true,
        FailureMode::Crash(_, event)
            if matches!(event.kind, TaskEventType::Terminated | TaskEventType::RestartSignaled) =>
        {
            !event.out_of_memory
        }
        FailureMode::Crash(_, event) => event.message.starts_with("Template"),
        FailureMode::Waiting(event) => {
            failure.allocation.is_running() || event.is_some_and(|event| event.kind == TaskEventType::Template)
        }
    }
}
