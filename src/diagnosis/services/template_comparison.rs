//! Compares rendered files with their pools: directly where the template is plain, and else with each other.
//! Sets make order and per-allocation text irrelevant.

use crate::diagnosis::prelude::*;
use crate::diagnosis::services::template_queries::QueryResult;

pub struct Rendered<'a> {
    pub allocation: &'a Allocation,
    pub answers: &'a [QueryResult<'a>],
    pub endpoints: &'a Endpoints,
    pub read: Time,
    /// Changes up to here must be in the file.
    pub due: Time,
}

/// How one file differs from its pools, as `host:port`.
#[derive(Default)]
pub struct Difference<'a> {
    pub lacking: BTreeSet<Text>,
    pub left_over: BTreeSet<Text>,
    pub services: BTreeSet<&'a Text>,
    /// Siblings that have it right.
    pub fresh: BTreeSet<&'a Text>,
    /// When the pool changed in the way that the file missed, if we saw it.
    pub since: Option<Time>,
    /// It differs in a way that no sibling bears out, which may be the template's own doing.
    pub unproven: bool,
    /// It has no instance of a service in a Consul with ACLs, which hides in silence what a token may not read.
    pub may_be_hidden: bool,
}

impl Difference<'_> {
    pub fn is_stale(&self) -> bool {
        !(self.lacking.is_empty() && self.left_over.is_empty())
    }
}

impl Rendered<'_> {
    fn is_own(&self, endpoint: &Text) -> bool {
        self.allocation.ports().iter().any(|port| {
            fingerprint(&port.host, port.value) == *endpoint
                || self
                    .answers
                    .iter()
                    .any(|answer| answer.query.prints.of(&port.host, port.value).as_ref() == Some(endpoint))
        })
    }

    fn is_own_host(&self, host: &Text) -> bool {
        self.allocation.ports().iter().any(|port| port.host == *host)
    }

    fn is_due(&self, endpoint: &Text) -> bool {
        self.answers.iter().all(|answer| answer.changed.get(endpoint).is_none_or(|at| *at <= self.due))
    }

    fn lacks<'a>(&'a self, answer: &'a QueryResult) -> impl Iterator<Item = &'a Text> {
        answer.wanted.keys().filter(|each| !self.endpoints.contains(*each) && self.is_due(each) && !self.is_own(each))
    }

    fn extras<'a>(&'a self, template: &'a Template) -> impl Iterator<Item = &'a Text> {
        let is_wanted = |endpoint: &Text| self.answers.iter().any(|answer| answer.wanted.contains_key(endpoint));
        let unexplained =
            self.endpoints.iter().filter(move |each| !is_wanted(each) && !template.literals.contains(*each));
        let was_printed =
            |each: &Text| !is_apart(each) || self.answers.iter().any(|answer| answer.unwanted.contains_key(each));
        unexplained.filter(move |each| was_printed(each) && self.is_due(each) && !self.is_own(each))
    }
}

pub fn compare<'a>(template: &Template, file: &Rendered<'a>, all: &[Rendered<'a>]) -> Difference<'a> {
    // Allocations in another Consul datacenter read other pools.
    let is_sibling =
        |other: &&Rendered| other.allocation.id != file.allocation.id && std::ptr::eq(other.answers, file.answers);
    let siblings: Vec<&Rendered<'a>> = all.iter().filter(is_sibling).collect();
    let mut difference = Difference::default();
    for answer in file.answers {
        let has_none = || {
            answer.is_whole
                && file.lacks(answer).count() == answer.wanted.len()
                && answer.changed.keys().all(|each| file.is_due(each))
        };
        match answer.query.lists {
            Lists::AtLeastOne if !has_none() => {}
            Lists::Unknown if answer.query.chooses => {}
            _ => find_lacking(template, file, answer, &siblings, &mut difference),
        }
        difference.unproven |= !answer.is_whole;
    }
    for extra in file.extras(template) {
        find_left_over(template, file, extra, &siblings, &mut difference);
    }
    difference
}

fn find_lacking<'a>(
    template: &Template,
    file: &Rendered,
    answer: &QueryResult<'a>,
    siblings: &[&Rendered<'a>],
    found: &mut Difference<'a>,
) {
    let renders_some = answer.wanted.keys().any(|endpoint| file.endpoints.contains(endpoint));
    for (endpoint, entry) in file.lacks(answer).filter_map(|each| answer.wanted.get_key_value(each)) {
        let is_whole = |other: &&&Rendered| other.endpoints.contains(endpoint) && other.lacks(answer).next().is_none();
        let whole: Vec<_> = siblings.iter().filter(is_whole).collect();
        // A template that looks at its own allocation may skip a pool altogether, or skip its own host.
        let keeps_own_host = |other: &&&Rendered| {
            answer
                .wanted
                .iter()
                .any(|(each, entry)| other.is_own_host(&entry.address) && other.endpoints.contains(each))
        };
        let by_design = template.selective
            && (!renders_some
                || template.has_computed_queries
                || (file.is_own_host(&entry.address) && !whole.iter().any(keeps_own_host)));
        if answer.query.lists == Lists::Unknown && (whole.is_empty() || by_design) {
            found.unproven = true;
            continue;
        }
        found.may_be_hidden |= !renders_some && answer.site.has_consul_acls();
        found.lacking.insert(entry.endpoint().into());
        found.services.insert(&answer.query.name);
        found.fresh.extend(whole.iter().map(|other| &other.allocation.id));
        found.since = found.since.into_iter().chain(answer.changed.get(endpoint).copied()).min();
    }
}

fn find_left_over<'a>(
    template: &Template,
    file: &Rendered<'a>,
    extra: &Text,
    siblings: &[&Rendered<'a>],
    found: &mut Difference<'a>,
) {
    let former = file.answers.iter().find_map(|answer| Some((answer, answer.unwanted.get(extra)?)));
    let without = siblings.iter().filter(|other| !other.endpoints.contains(extra));
    // With no memory of the endpoint, only a sibling that holds the pools and nothing else shows that it is stale.
    let is_exact = |other: &&&Rendered| {
        let lacks_nothing =
            other.answers.iter().all(|answer| answer.query.chooses || other.lacks(answer).next().is_none());
        !template.selective && lacks_nothing && other.extras(template).next().is_none()
    };
    let fresh: Vec<_> = without.filter(|other| former.is_some() || is_exact(other)).collect();
    // An instance that has left the pool can be in the file only from an earlier render, if nothing else is read.
    let is_plain = former.is_some() && !template.reads_other_data && !template.selective;
    if (fresh.is_empty() && !is_plain) || template.has_computed_queries {
        found.unproven |= former.is_some();
        return;
    }
    let unnamed = || if extra.starts_with('#') { "an endpoint with a host name".into() } else { extra.clone() };
    found.left_over.insert(former.map_or_else(unnamed, |(_, endpoint)| endpoint.clone()));
    found.services.extend(former.map(|(answer, _)| &answer.query.name));
    found.fresh.extend(fresh.iter().map(|other| &other.allocation.id));
    found.since =
        found.since.into_iter().chain(former.and_then(|(answer, _)| answer.changed.get(extra).copied())).min();
}
