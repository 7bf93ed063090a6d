//! The health of a job, a service, a node, a server or an allocation, and the findings that are about it.

use super::chain::subject_of;
use crate::diagnosis::jobs::failures::{TaskFailure, is_well};
use crate::diagnosis::jobs::runs::{Outcome, Run, allocations_with_runs, latest_runs};
use crate::diagnosis::jobs::tasks::{awaited, described, has_never_started};
use crate::diagnosis::observation::Observation;
use crate::diagnosis::prelude::*;
use crate::diagnosis::rules;
use crate::diagnosis::services::consul_agents::agent_state;
use crate::diagnosis::verdict::LULL;

/// In the order in which one outweighs another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum TargetHealth {
    #[default]
    Healthy,
    Unknown,
    Degraded,
    Down,
}

impl TargetHealth {
    pub fn word(self) -> &'static str {
        self.into()
    }
}

/// Whether a finding shows that something is wrong now. Most suspicions do, and only wait to see whether it lasts.
pub fn counts(finding: &Finding) -> bool {
    let (signal, is_run) =
        (&finding.signal, rules::named(&finding.rule).is_some_and(|rule| rule.breaks.contains(&Edge::RunOf)));
    // A start is refused or is not yet ready. It does not answer with an error that says what to change.
    let mut own = finding.investigation.iter().flat_map(|found| &found.candidates);
    let has_error = own.any(|candidate| matches!(candidate.mechanism, Some(Fact::SaysWhatToChange(_))))
        && finding
            .reason()
            .and_then(|reason| reason.quote.as_ref())
            .is_some_and(|quote| quote.class.says_what_to_change());
    is_run || (signal.severity > Severity::Info && (finding.is_confirmed() || !signal.may_be_a_start || has_error))
}

/// Muted ones too: a mute does not make anything healthy.
pub fn findings_about<'a>(observation: &'a Observation, cx: &Context, object: &ObjectRef) -> Vec<&'a Arc<Finding>> {
    let is_about = |finding: &&Arc<Finding>| {
        let (site, step) = subject_of(observation, finding);
        let is_of_region = *object == ObjectRef::Site && matches!(step.kind, ObjectKind::Region | ObjectKind::Server);
        site == cx.site.id && (is_of_region || step.object.as_ref() == Some(object))
    };
    observation.all_findings().chain(&observation.muted).filter(is_about).collect()
}

/// What the state alone says, in a word and in a sentence. The findings may make it worse.
pub fn of(cx: &Context, object: &ObjectRef) -> (TargetHealth, String) {
    if let Err(why) = cx.site.require_core_current(cx.now) {
        return (TargetHealth::Unknown, format!("{} cannot be read: {why}", cx.site.id));
    }
    let workload = &cx.site.workload;
    let known = match object {
        ObjectRef::Job(key) => workload.jobs.get(key).map(|job| of_job(cx, job)),
        ObjectRef::Service(key) => Some(of_service(cx, key)),
        ObjectRef::Allocation(id) => {
            workload.allocations.get(id).map(|each| match cx.cluster.health_of(cx.site, each, cx.now) {
                AllocationHealth::Healthy => (TargetHealth::Healthy, format!("{} on {}", each.name, each.node_name)),
                AllocationHealth::Unknown(why) => (TargetHealth::Unknown, why.reason(cx.site)),
                AllocationHealth::Unhealthy(_) if is_well(cx, each) => {
                    (TargetHealth::Healthy, "it has done its work".into())
                }
                AllocationHealth::Unhealthy(problem) => {
                    (TargetHealth::Down, format!("{} on {}: {problem}", each.name, each.node_name))
                }
            })
        }
        ObjectRef::Node(id) => workload.nodes.get(id).map(|node| of_node(cx, node)),
        ObjectRef::Server(address) => Some(of_server(cx, address)),
        ObjectRef::ConsulNode(name) => cx.site.catalog_nodes.get(name).map(|node| of_consul_node(cx, node)),
        _ => Some((TargetHealth::Healthy, "its servers have a leader".into())),
    };
    known.unwrap_or((TargetHealth::Unknown, format!("{} no longer lists it", cx.site.id.provider)))
}

/// For a job that is short, but not for long enough that a rule has a finding.
pub fn unwell_allocations(cx: &Context, object: &ObjectRef) -> Vec<String> {
    let ObjectRef::Job(job) = object else { return Vec::new() };
    let line = |each: &Allocation| {
        let problem = cx.cluster.health_of(cx.site, each, cx.now).problem()?;
        let tasks = listed(each.tasks().iter().map(|task| format!("{} is {}", task.name, task.state)), 5);
        let age = brief(cx.now.since(each.created));
        Some(
            format!("{}, placed {age} ago: {problem}; {tasks}", described(each))
                .trim_end_matches([';', ' '])
                .to_owned(),
        )
    };
    allocations_with_runs(cx, job).filter(|each| each.is_wanted()).filter_map(|each| line(each)).take(3).collect()
}

fn of_node(cx: &Context, node: &Node) -> (TargetHealth, String) {
    let there = || cx.site.workload.on_node(&node.id).filter(|each| each.is_wanted() || each.awaits_replacement());
    let failing: BTreeSet<&Key> = there()
        .filter(|each| TaskFailure::of(cx, each).is_some_and(|failure| failure.is_lasting))
        .map(|each| &each.job)
        .collect();
    let standing = match () {
        () if node.draining => ", draining",
        () if !node.eligible => ", ineligible",
        () => "",
    };
    let mut words = format!("{}{standing}, with {}", node.status, counted(there().count(), "allocation"));
    if !failing.is_empty() {
        words = format!("{words}; those of {} are failing", listed(failing, 4));
    }
    (if node.is_down() { TargetHealth::Down } else { TargetHealth::Healthy }, words)
}

fn of_consul_node(cx: &Context, node: &CatalogNode) -> (TargetHealth, String) {
    match (node.agent_alive, node.failing.first()) {
        (Some(false), _) => (TargetHealth::Down, "gossip calls it failed".into()),
        (_, Some(check)) => {
            (TargetHealth::Down, format!("{} is critical. {}", check.name, check.notes).trim_end().into())
        }
        (Some(true), None) => (TargetHealth::Healthy, format!("gossip calls it alive; {}", agent_state(cx, node))),
        (None, None) => (TargetHealth::Healthy, "it is an external node, and none of its checks fails".into()),
    }
}

fn of_job(cx: &Context, job: &Job) -> (TargetHealth, String) {
    let key = &job.key;
    if job.stopped {
        return (TargetHealth::Down, "the job is stopped".into());
    }
    if !job.is_long_running() {
        return of_batch(cx, job);
    }
    let Some(spec) = cx.site.workload.current_spec(key) else {
        return (TargetHealth::Unknown, format!("its specification: {}", cx.site.why_unread(&Query::Job(key.clone()))));
    };
    let groups: Vec<_> =
        spec.groups.iter().map(|group| cx.cluster.group_health(cx.site, spec, group, cx.now)).collect();
    let counts: HealthCounts = groups.iter().map(GroupHealth::counts).sum();
    let words = format!("{} of {} healthy", counts.healthy, counts.wanted);
    let unknown = groups.iter().flat_map(|group| &group.allocations).find_map(|(_, health)| match health {
        AllocationHealth::Unknown(why) => Some(why.reason(cx.site)),
        _ => None,
    });
    match unknown {
        _ if spec.groups.iter().all(|group| group.count == 0) => (TargetHealth::Down, "the job is scaled to 0".into()),
        _ if counts.wanted == 0 => (TargetHealth::Unknown, "no node is known to fit this system job".into()),
        _ if groups.iter().all(|group| group.wanted == 0 || group.is_down()) => (TargetHealth::Down, words),
        Some(why) if counts.unknown > 0 => {
            (TargetHealth::Unknown, format!("{words}, and {} unknown: {why}", counts.unknown))
        }
        _ if let Some(down) = groups.iter().find(|group| group.is_down()) => {
            (TargetHealth::Unknown, format!("{words}, and nothing of its group {} serves", down.group.name))
        }
        _ if groups.iter().any(|group| !group.canaries.is_empty()) => (
            TargetHealth::Healthy,
            format!("{words}, beside canaries of version {} that are not promoted", spec.version),
        ),
        _ => (TargetHealth::Healthy, words),
    }
}

fn of_batch(cx: &Context, job: &Job) -> (TargetHealth, String) {
    let runs = if job.is_parent { latest_runs(cx, &job.key) } else { vec![Run::of(cx, job)] };
    let count = |outcome| runs.iter().filter(|run| run.outcome == outcome).count();
    let (succeeded, failed) = (count(Outcome::Succeeded), count(Outcome::Failed));
    let schedule = cx.site.workload.current_spec(&job.key).and_then(|spec| spec.schedule.as_ref());
    if schedule.is_some_and(|schedule| !schedule.enabled) {
        return (TargetHealth::Down, "its schedule is disabled".into());
    }
    let next = schedule.and_then(|schedule| schedule.next_after(cx.now));
    let next = next.map(|at| format!("; the next launch is at {}Z", at.clock_seen_from(cx.now))).unwrap_or_default();
    let unfinished = || runs.iter().flat_map(|run| &run.allocations).filter(|each| each.is_wanted());
    if let Some(first) = unfinished().next().filter(|_| unfinished().all(|each| has_never_started(cx, each))) {
        let problem = UnhealthyReason::NotRunning(first.latest_event());
        if !job.is_parent || cx.now.since(first.created) > LULL {
            return (TargetHealth::Unknown, format!("it has yet to start: {}", awaited(cx, first, problem)));
        }
    }
    if !job.is_parent {
        return match runs.first().map_or(Outcome::Unknown, |run| run.outcome) {
            Outcome::Succeeded => (TargetHealth::Healthy, "it has done its work".into()),
            Outcome::Running => (TargetHealth::Healthy, "it is running".into()),
            Outcome::Unplaced => (TargetHealth::Degraded, "it waits to be placed".into()),
            Outcome::Failed => (TargetHealth::Down, "it has failed".into()),
            Outcome::Unknown => (TargetHealth::Unknown, "it has ended, and Nomad lists none of its allocations".into()),
        };
    }
    let unfinished = count(Outcome::Running) + count(Outcome::Unplaced);
    if succeeded + failed + unfinished == 0 {
        return (TargetHealth::Unknown, format!("Nomad lists no run of it{next}"));
    }
    let words =
        format!("of its latest runs, {succeeded} succeeded, {failed} failed and {unfinished} have yet to end{next}");
    let blocked = |run: &&Run| cx.site.workload.evaluations.of_job(&run.job.key).iter().any(|each| each.is_blocked());
    match runs.iter().filter(|run| run.outcome == Outcome::Unplaced).filter(blocked).count() {
        _ if failed > 0 && succeeded == 0 => (TargetHealth::Down, words),
        0 => (TargetHealth::Healthy, words),
        waiting => (TargetHealth::Degraded, format!("{words}; no node has room for {waiting} of them")),
    }
}

fn of_service(cx: &Context, service: &Key) -> (TargetHealth, String) {
    let instances = cx.site.registry.instances(service);
    let passing = instances.iter().filter(|entry| entry.health < Health::Critical).count();
    let health = if passing == 0 { TargetHealth::Down } else { TargetHealth::Healthy };
    (health, format!("{passing} of {} pass their checks", counted(instances.len(), "instance")))
}

fn of_server(cx: &Context, address: &Text) -> (TargetHealth, String) {
    let server = cx.site.raft.server(address);
    match (server.health, server.member) {
        (_, Some(member)) if !member.is_alive() => (TargetHealth::Down, format!("gossip calls it {}", member.status)),
        (Some(health), _) if health.healthy => (TargetHealth::Healthy, "autopilot calls it healthy".into()),
        (Some(_), _) => (TargetHealth::Degraded, "autopilot calls it unhealthy".into()),
        (None, _) => (TargetHealth::Unknown, "autopilot's view of it cannot be read".into()),
    }
}
