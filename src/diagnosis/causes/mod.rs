//! Gathers the candidates for findings that show only a symptom: the task's own error, what it depends on, its node,
//! and what changed. It asks for a bounded number of reads, and only about what fails.

mod agent_logs;
mod agents;
mod asked;
mod caller;
mod changes;
mod connections;
mod dependencies;
mod examination;
mod failing_group;
mod inquiry;
mod intentions;
mod limits;
mod logs;
mod nodes;
mod output;
mod placement;
mod renderings;
mod repairs;
mod serving;
mod shared;
mod starved;
mod subject;
mod template_waits;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod unchecked_tests;
mod volumes;
mod weighing;

use self::asked::Asked;
use crate::diagnosis::jobs::failures::FailureMode;
use std::cell::OnceCell;

use self::failing_group::FailingGroup;
use self::inquiry::{Inquiry, OpenFindings, Reading};
use self::subject::Subject;
use crate::diagnosis::graph::Graph;
use crate::diagnosis::jobs::dependencies::ServiceGraph;
use crate::diagnosis::prelude::*;
use crate::diagnosis::rules;

/// How many subjects have their logs, checks, nodes and versions read. Each costs a handful of requests.
const SUBJECTS_READ: usize = 12;
/// The same for findings about agents. They have places of their own, so that a storm of either kind leaves the other read.
const AGENTS_READ: usize = 4;
/// Each investigation is repeated once a second, or more slowly if there are more than this many.
const REPEATED_PER_SECOND: usize = 50;

#[derive(Clone)]
struct Case {
    found: Arc<Investigation>,
    queries: Vec<(SiteId, Priority, Query)>,
    /// Once it is among those that are read it stays so, or a storm would have every job read in turn.
    is_read: bool,
    repeat_at: Time,
}

#[derive(Clone, Default)]
pub struct Investigator {
    pub asked: Asked,
    cases: BTreeMap<(SiteId, Subject), Case>,
    /// The checks and task states of those jobs, which in a large region would otherwise wait for their turn.
    pub unread_checks: Vec<(SiteId, Query)>,
    has_new_evidence: bool,
    updated: Time,
}

impl Investigator {
    pub fn ask_about(&mut self, interest: Interest) {
        (self.asked.interest, self.has_new_evidence) = (interest, true);
    }

    /// The next update repeats every investigation that reads evidence.
    pub fn note_new_evidence(&mut self) {
        self.has_new_evidence = true;
    }

    pub fn queries(&self) -> Vec<(&SiteId, Priority, &Query)> {
        let evidence = self.cases.values().flat_map(|case| &case.queries);
        evidence
            .map(|(site, priority, query)| (site, *priority, query))
            .chain(self.unread_checks.iter().map(|(site, query)| (site, query.urgent_priority(), query)))
            .chain(self.asked.queries.iter().map(|(site, query)| (site, Priority::Asked, query)))
            .collect()
    }

    /// Returns each finding whose investigation is no longer the one that it holds.
    ///
    /// `watched_since` is when the first read ended. Until then any reply may show a task's events, so none is put off.
    pub fn update<'a>(
        &mut self,
        clusters: &'a [Cluster],
        findings: impl Iterator<Item = &'a Arc<Finding>> + Clone,
        now: Time,
        watched_since: Option<Time>,
    ) -> Vec<(Text, Arc<Investigation>)> {
        self.asked.update(clusters, now, self.has_new_evidence);
        if self.cases.len() > REPEATED_PER_SECOND
            && !self.has_new_evidence
            && (self.updated..self.updated + seconds(1)).contains(&now)
        {
            return Vec::new();
        }
        self.updated = now;
        let context = |site: &SiteId| Context::of(clusters, site, now);
        self.unread_checks = self
            .asked
            .interest
            .jobs
            .iter()
            .filter_map(|(site, job)| Some(unread_checks(&context(site)?, job)))
            .flatten()
            .collect();
        let is_first_read = watched_since.is_none();
        let mut subjects: BTreeMap<(SiteId, Subject), Vec<&Finding>> = BTreeMap::new();
        for finding in findings.clone() {
            if let Some(subject) = context(&finding.site).and_then(|cx| Subject::of(&cx, finding)) {
                subjects.entry(subject).or_default().push(finding);
            }
        }
        let graph = Graph::of(findings.filter_map(|finding| Some((rules::named(&finding.rule)?.breaks, &**finding))));
        let open = OpenFindings { graph, by_subject: subjects, watched_since };
        let subjects = &open.by_subject;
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
            let is_asked = self.asked.interest.jobs.iter().any(|(own, job)| own == site && subject.job() == Some(job));
            let known = self.cases.get(key);
            let was_read = known.is_some_and(|case| case.is_read);
            if known.is_some_and(|case| {
                now < case.repeat_at && !(has_new_evidence && (was_read || is_asked || is_first_read))
            }) {
                continue;
            }
            let (Some(cx), Some(graph)) = (context(site), graphs.get(site)) else { continue };
            // Whoever started the console to ask about a job should not wait for the evidence of many others.
            let is_left_for_later =
                is_first_read && !self.asked.interest.jobs.is_empty() && (is_storm || cx.site.is_large());
            let is_storm_warning = is_storm
                && cx.site.is_large()
                && !is_first_read
                && findings.iter().all(|each| each.signal.severity < Severity::Critical);
            // In a large region's storm, most suspicions have passed before their evidence would be in.
            let may_pass = is_storm_warning && findings.iter().all(|each| !each.is_confirmed());
            let unused = if is_about_agents(subject) { &mut for_agents } else { &mut for_jobs };
            let reading = Reading {
                is_allowed: was_read || is_asked || (*unused > 0 && !is_left_for_later && !may_pass),
                is_storm,
            };
            let mut inquiry = Inquiry::new(cx, &open, reading);

            self.investigate(&mut inquiry, subject, findings, graph);
            let is_read = was_read || (inquiry.has_read && reading.is_allowed);
            *unused = unused.saturating_sub(usize::from(is_read && !was_read));
            // They never end, and would use up the rate that an outage needs.
            for (_, priority, _) in inquiry.queries.iter_mut().filter(|_| is_storm_warning && !is_asked) {
                *priority = if *priority == Priority::Evidence { Priority::Background } else { *priority };
            }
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

    fn investigate<'a>(
        &self,
        inquiry: &mut Inquiry<'a>,
        subject: &Subject,
        findings: &[&'a Finding],
        graph: &OnceCell<ServiceGraph<'a>>,
    ) {
        let cx = inquiry.cx;
        match subject {
            Subject::Tasks(job, group) => {
                match FailingGroup::of(&cx, job, group, inquiry.findings.began(findings, cx.now)) {
                    Some(group) => investigate_tasks(inquiry, &group, graph),
                    None => output::of_past_failure(inquiry, job),
                }
            }
            Subject::Placement(job) => placement::investigate(inquiry, job),
            Subject::ConsulService(service) => output::of_consul_service(inquiry, service),
            Subject::Agents(_) => findings.iter().for_each(|finding| agents::investigate(inquiry, finding)),
            Subject::Effects(cause) => self.quote_effects(inquiry, cause),
        }
        if let Subject::Tasks(_, group) = subject {
            (inquiry.found.group, inquiry.found.region) = (group.clone(), Some(cx.site.id.clone()));
        }
        inquiry.found.candidates.sort_by_key(|candidate| (Reverse(candidate.confidence()), Reverse(candidate.score())));
    }

    /// What the tasks say is often all that shows what is wrong with their node.
    fn quote_effects(&self, inquiry: &mut Inquiry, cause: &Text) {
        let is_effect = |found: &Investigation| {
            Candidate::leader(found.candidates.iter()).and_then(Candidate::finding) == Some(cause)
        };
        let effects = self.cases.iter().filter(|(_, case)| is_effect(&case.found));
        let reasons = effects.filter_map(|((_, subject), case)| subject.job().zip(case.found.reason.as_ref()));
        let mut jobs_by_reason: Vec<(&Evidence, Vec<&Key>)> = Vec::new();
        for (job, reason) in reasons.take(SUBJECTS_READ) {
            match jobs_by_reason.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, jobs)) => jobs.push(job),
                None => jobs_by_reason.push((reason, vec![job])),
            }
        }
        for (reason, jobs) in jobs_by_reason.into_iter().take(3) {
            inquiry.note(Evidence { text: format!("{}: {}", listed(jobs, 3), reason.text), ..reason.clone() });
        }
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

/// Follows every edge out of the group. Its own words come first, since the tests of the others use them.
fn investigate_tasks<'a>(inquiry: &mut Inquiry<'a>, group: &FailingGroup<'a>, services: &OnceCell<ServiceGraph<'a>>) {
    let cx = inquiry.cx;
    let parent = cx.site.workload.jobs.get(&group.job).and_then(|job| job.parent_key());
    // The parent's finding stands for all its runs, and is looked into in their place.
    if let Some(finding) = parent.and_then(|job| inquiry.along(&cx.link(Edge::RunOf, ObjectRef::Job(job))).pop()) {
        return inquiry.add_stated(Cause::Finding(finding.id.clone()), Edge::RunOf, None);
    }
    output::of_tasks(inquiry, group);
    agents::weigh_consul_agent(inquiry, group);
    let is_wait_explained = template_waits::weigh(inquiry, group);
    nodes::weigh(inquiry, group);
    dependencies::weigh(inquiry, group, services);
    changes::weigh_version(inquiry, group);
    renderings::weigh(inquiry, group);
    intentions::of_group(inquiry, group);
    let errors =
        if matches!(group.leading.mode, FailureMode::Waiting(_)) { Vec::new() } else { inquiry.errors.clone() };
    let has_started = group.leading.allocation.tasks().iter().any(|task| task.started.is_some());
    if let Some(spec) = group.group.filter(|_| !has_started) {
        volumes::weigh(inquiry, &group.job, spec, &errors);
    }
    connections::weigh(inquiry, group);
    // These rest on less than the cluster's own state, so they are weighed only for want of a better cause.
    for weigh in [shared::weigh, serving::weigh] {
        if !inquiry.has_outside_cause() {
            weigh(inquiry, group);
        }
    }
    starved::weigh(inquiry, group);
    let leader = Candidate::leader(inquiry.found.candidates.iter());
    if !is_wait_explained && leader.is_none_or(|leader| leader.cause == Cause::OwnError) {
        agents::of_waiting_task(inquiry, group);
    }
    if Candidate::leader(inquiry.found.candidates.iter()).is_none() {
        dependencies::await_next_checks(inquiry, group);
    }
    repairs::replace_lone_instance(inquiry, group);
    inquiry.found.repair_under_way =
        repairs::under_way(&cx, group).or_else(|| repairs::retry_after_rewrite(inquiry, group));
}
