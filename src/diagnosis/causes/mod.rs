//! Looks for the cause behind findings that show only a symptom, as an engineer would: in the task's log and checks,
//! in what it depends on, in its node, and in what changed. It asks for a bounded number of reads, and only of suspects.

mod agents;
mod changes;
mod configuration;
mod dependencies;
mod failing_group;
mod inquiry;
mod nodes;
mod output;
mod placement;
mod spreading;
mod subject;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use self::failing_group::FailingGroup;
use self::inquiry::{Inquiry, OpenFindings, Reading};
use self::subject::Subject;
use crate::cluster::{
    AllocationHealth, Cluster, Finding, Investigation, Key, ObjectRef, Priority, Query, SiteId, Text, Time,
    UnknownReason, listed, seconds,
};
use crate::diagnosis::context::Context;
use crate::diagnosis::jobs::dependencies::ServiceGraph;
use crate::diagnosis::rules::{batch_failing, deployment_stuck, periodic_overdue};

/// How many subjects have their logs, checks, nodes and versions read. Each costs a handful of requests.
const SUBJECTS_READ: usize = 12;
/// The same for findings about agents. They have places of their own, so that a storm of either kind leaves the other read.
const AGENTS_READ: usize = 4;
/// Each investigation is repeated once a second, or more slowly if there are more than this many.
const REPEATED_PER_SECOND: usize = 50;

#[derive(Clone)]
struct Case {
    found: Arc<Investigation>,
    queries: Vec<(SiteId, Query)>,
    /// Once it is among those that are read it stays so, or a storm would have every job read in turn.
    is_read: bool,
    repeat_at: Time,
}

#[derive(Clone, Default)]
pub struct Investigator {
    /// The user does not want logs and check output to be read.
    pub without_quotes: bool,
    /// Jobs that the user is asking about. They are read, however many others there are.
    pub asked: Vec<(SiteId, Key)>,
    cases: BTreeMap<(SiteId, Subject), Case>,
    /// The checks and task states of those jobs, which in a large region would otherwise wait for their turn.
    pub unread_checks: Vec<(SiteId, Query)>,
    has_new_evidence: bool,
    updated: Time,
}

impl Investigator {
    pub fn ask_about(&mut self, jobs: Vec<(SiteId, Key)>) {
        (self.asked, self.has_new_evidence) = (jobs, true);
    }

    /// The next update repeats every investigation that reads evidence.
    pub fn note_new_evidence(&mut self) {
        self.has_new_evidence = true;
    }

    pub fn queries(&self) -> Vec<(&SiteId, Priority, &Query)> {
        let evidence = self.cases.values().flat_map(|case| &case.queries);
        evidence
            .map(|(site, query)| (site, Priority::Evidence.max(query.urgent_priority()), query))
            .chain(self.unread_checks.iter().map(|(site, query)| (site, query.urgent_priority(), query)))
            .collect()
    }

    /// Returns each finding whose investigation is no longer the one that it holds.
    ///
    /// During the first read any reply may be the one that shows a task's events, so none is put off.
    pub fn update<'a>(
        &mut self,
        clusters: &'a [Cluster],
        findings: impl Iterator<Item = &'a Arc<Finding>>,
        now: Time,
        is_first_read: bool,
    ) -> Vec<(Text, Arc<Investigation>)> {
        if self.cases.len() > REPEATED_PER_SECOND
            && !self.has_new_evidence
            && (self.updated..self.updated + seconds(1)).contains(&now)
        {
            return Vec::new();
        }
        self.updated = now;
        let context = |site: &SiteId| {
            let cluster = clusters.iter().find(|cluster| cluster.name == site.cluster)?;
            Some(Context { now, cluster, site: cluster.sites.get(site)? })
        };
        self.unread_checks =
            self.asked.iter().filter_map(|(site, job)| Some(unread_checks(&context(site)?, job))).flatten().collect();
        let open: OpenFindings = findings.map(|finding| (&finding.id, &**finding)).collect();
        let mut subjects: BTreeMap<(SiteId, Subject), Vec<&Finding>> = BTreeMap::new();
        for finding in open.values() {
            if let Some(subject) = context(&finding.site).and_then(|cx| Subject::of(&cx, finding)) {
                subjects.entry(subject).or_default().push(finding);
            }
        }
        self.cases.retain(|subject, _| subjects.contains_key(subject));
        let is_storm = subjects.len() > SUBJECTS_READ;
        let pause =
            seconds(1 + (subjects.len() / REPEATED_PER_SECOND) as u64).saturating_sub(Duration::from_millis(100));
        let is_about_agents = |subject: &Subject| matches!(subject, Subject::Agents(_));
        let read = |agents| {
            self.cases.iter().filter(|((_, subject), case)| case.is_read && is_about_agents(subject) == agents).count()
        };
        let (mut for_jobs, mut for_agents) =
            (SUBJECTS_READ.saturating_sub(read(false)), AGENTS_READ.saturating_sub(read(true)));
        let has_new_evidence = std::mem::take(&mut self.has_new_evidence);
        let graphs: HashMap<&SiteId, OnceCell<ServiceGraph>> =
            clusters.iter().flat_map(|cluster| cluster.sites.keys()).map(|site| (site, OnceCell::new())).collect();

        let mut in_order: Vec<_> = subjects.iter().collect();
        in_order.sort_by_cached_key(|((_, subject), findings)| {
            let worst = findings.iter().map(|each| (each.mute.is_none(), each.signal.severity)).max();
            (matches!(subject, Subject::Effects(_)), Reverse(worst), findings.iter().map(|each| each.since).min())
        });
        for (key, findings) in in_order {
            let (site, subject) = key;
            let is_asked = self.asked.iter().any(|(own, job)| own == site && subject.job() == Some(job));
            let known = self.cases.get(key);
            let was_read = known.is_some_and(|case| case.is_read);
            if known.is_some_and(|case| {
                now < case.repeat_at && !(has_new_evidence && (was_read || is_asked || is_first_read))
            }) {
                continue;
            }
            let (Some(cx), Some(graph)) = (context(site), graphs.get(site)) else { continue };
            // Whoever started the console to ask about a job should not wait for the evidence of many others.
            let is_left_for_later = is_first_read && !self.asked.is_empty() && (is_storm || cx.site.is_large());
            let unused = if is_about_agents(subject) { &mut for_agents } else { &mut for_jobs };
            let reading = Reading {
                is_allowed: was_read || is_asked || (*unused > 0 && !is_left_for_later),
                with_quotes: !self.without_quotes,
                is_storm,
            };
            let mut inquiry = Inquiry::new(cx, &open, reading);
            let since = findings.iter().map(|each| each.since).min().unwrap_or(now);
            match subject {
                Subject::Tasks(job, group) => match FailingGroup::of(&cx, job, group, since) {
                    Some(suspect) => investigate_tasks(&mut inquiry, &suspect, graph),
                    None => investigate_past(&mut inquiry, job, findings),
                },
                Subject::Placement(job) => placement::investigate(&mut inquiry, job),
                Subject::ConsulService(service) => output::of_consul_service(&mut inquiry, service),
                Subject::Agents(_) => findings.iter().for_each(|finding| agents::investigate(&mut inquiry, finding)),
                Subject::Effects(cause) => self.quote_effects(&mut inquiry, cause),
            }
            let is_read = was_read || (inquiry.has_read && reading.is_allowed);
            *unused = unused.saturating_sub(usize::from(is_read && !was_read));
            let found = match known {
                Some(case) if *case.found == inquiry.found => Arc::clone(&case.found),
                _ => Arc::new(inquiry.found),
            };
            self.cases.insert(key.clone(), Case { found, queries: inquiry.queries, is_read, repeat_at: now + pause });
        }
        let all = subjects.iter().filter_map(|(key, findings)| Some((&self.cases.get(key)?.found, findings)));
        let pairs = all.flat_map(|(found, findings)| findings.iter().map(move |finding| (finding, found)));
        pairs
            .filter(|(finding, found)| finding.investigation.as_ref().is_none_or(|held| !Arc::ptr_eq(held, found)))
            .map(|(finding, found)| (finding.id.clone(), Arc::clone(found)))
            .collect()
    }

    /// What the tasks say is often all that shows what is wrong with their node.
    fn quote_effects(&self, inquiry: &mut Inquiry, cause: &Text) {
        let effects = self.cases.iter().filter(|(_, case)| case.found.causes.iter().any(|own| own.finding == *cause));
        let mut jobs_by_reason: BTreeMap<&String, Vec<&Key>> = BTreeMap::new();
        for (job, reason) in effects.filter_map(|((_, subject), case)| subject.job().zip(case.found.reason.as_ref())) {
            jobs_by_reason.entry(reason).or_default().push(job);
        }
        let lines = jobs_by_reason.into_iter().take(3).map(|(reason, jobs)| format!("{}: {reason}", listed(jobs, 3)));
        inquiry.found.evidence.extend(lines);
        inquiry.found.is_explained = true;
        // It reads nothing itself, but must be repeated when its effects have been read.
        inquiry.has_read = true;
    }
}

fn unread_checks(cx: &Context, job: &Key) -> Vec<(SiteId, Query)> {
    let health = cx.site.workload.of_job(job).map(|each| cx.cluster.health_of(cx.site, each, cx.now));
    let unread = health.filter_map(|health| match health {
        AllocationHealth::Unknown(UnknownReason::Unread(query @ (Query::Checks(_) | Query::JobAllocations(_)))) => {
            Some((cx.site.id.clone(), query))
        }
        _ => None,
    });
    unread.collect()
}

/// Each step may rule its cause out. The first that finds one ends the search for others.
fn investigate_tasks<'a>(inquiry: &mut Inquiry<'a>, suspect: &FailingGroup<'a>, graph: &OnceCell<ServiceGraph<'a>>) {
    let parent = inquiry.cx.site.workload.jobs.get(&suspect.job).and_then(|job| job.parent_key());
    if let Some(parent) = parent.map(ObjectRef::Job)
        && let Some(finding) =
            [batch_failing::RULE.id, periodic_overdue::RULE.id].iter().find_map(|rule| inquiry.open(*rule, &parent))
    {
        return inquiry.link(finding, false);
    }
    output::of_tasks(inquiry, suspect);
    agents::link_to_consul_agent(inquiry, suspect);
    if !inquiry.has_cause() {
        nodes::investigate(inquiry, suspect);
    }
    if !inquiry.has_cause() {
        dependencies::investigate(inquiry, suspect, graph);
    }
    if !inquiry.has_cause() {
        changes::investigate(inquiry, suspect);
    }
    if !inquiry.has_cause() {
        configuration::investigate(inquiry, suspect);
    }
    if !inquiry.has_cause() {
        agents::of_waiting_task(inquiry, suspect);
    }
}

/// No task is unwell now.
fn investigate_past(inquiry: &mut Inquiry, job: &Key, findings: &[&Finding]) {
    // Nomad itself says why it stopped a run that was drained or evicted.
    inquiry.found.is_explained = findings.iter().any(|each| each.rule == batch_failing::RULE.id);
    if findings.iter().any(|each| each.rule == deployment_stuck::RULE.id) {
        output::of_failed_deployment(inquiry, job);
    }
}
