//! The answer about one target, or about one incident.

use super::chain::{Chain, subject_of};
use super::health::{self, TargetHealth, counts, findings_about};
use crate::diagnosis::why::chain::ChainStep;

use crate::diagnosis::jobs::dependencies::{ServiceGraph, ServiceId, provided_by};
use crate::diagnosis::jobs::readers::readers_of;
use crate::diagnosis::jobs::waits::Wait;
use crate::diagnosis::observation::Observation;
use crate::diagnosis::prelude::*;

pub struct Answer {
    pub site: SiteId,
    /// Its summary is the target's health in words.
    pub target: ChainStep,
    pub health: TargetHealth,
    /// Whatever its findings say, it was not seen to serve.
    pub is_unproven: bool,
    /// It has no steps for a healthy target.
    pub chain: Chain,
    /// For a target, all that depends on it. For an incident, all that it has hurt.
    pub affects: Vec<ChainStep>,
    /// The findings about the target that the chain does not pass through.
    pub other_findings: Vec<Arc<Finding>>,
    /// Those about the target that have ended, and when. Newest first.
    pub earlier: Vec<(Time, Arc<Finding>)>,
    /// Empty unless the target is being examined.
    pub examination: Arc<Examination>,
}

fn health_by(finding: &Finding) -> TargetHealth {
    match finding.signal.severity {
        _ if !counts(finding) => TargetHealth::Healthy,
        Severity::Critical => TargetHealth::Down,
        _ => TargetHealth::Degraded,
    }
}

/// It is about the instance whose log and checks were read.
fn is_sample(finding: &Finding) -> bool {
    finding.investigation.as_ref().is_some_and(|found| found.sample.as_ref() == finding.signal.subject.allocation_id())
}

fn examination(observation: &Observation, site: &SiteId, object: Option<&ObjectRef>) -> Arc<Examination> {
    let found = observation.examinations.iter().find(|((own, target), _)| own == site && Some(target) == object);
    found.map(|(_, examination)| Arc::clone(examination)).unwrap_or_default()
}

fn job_step(job: &Key) -> ChainStep {
    ChainStep {
        kind: ObjectKind::Job,
        name: job.name.to_string(),
        object: Some(ObjectRef::job(job)),
        ..ChainStep::default()
    }
}

impl Answer {
    /// `None` if the site is not known, or the finding has cleared.
    pub fn about(observation: &Observation, site: &SiteId, object: &ObjectRef) -> Option<Self> {
        let (cluster, site) = observation.site(site)?;
        let cx = Context { now: observation.now, cluster, site };
        let workload = &site.workload;
        let as_job = |job: &Key| Self::about(observation, &site.id, &ObjectRef::job(job));
        let (kind, name) = match object {
            ObjectRef::Finding(id) => return Some(Self::of_finding(observation, observation.finding(id)?)),
            ObjectRef::Group(job, _) | ObjectRef::Versions(job, _) => return as_job(job),
            ObjectRef::Variable(_) | ObjectRef::ConsulKey(_) => {
                let reader = readers_of(cluster, site, object).into_iter().next()?;
                return Self::about(observation, &reader.region.id, &ObjectRef::job(reader.job));
            }
            ObjectRef::Evaluation(id) => return as_job(&workload.evaluations.get(id)?.job),
            ObjectRef::Deployment(id) => return as_job(&workload.deployments.get(id)?.job),
            ObjectRef::Registration(entry) => {
                return Self::about(observation, &site.id, &ObjectRef::Service(entry.service.clone()));
            }
            ObjectRef::Directory(id, _)
            | ObjectRef::File(id, _)
            | ObjectRef::MissingRegistration { allocation: id, .. } => {
                return Self::about(observation, &site.id, &ObjectRef::Allocation(id.clone()));
            }
            ObjectRef::Service(service) => match Self::of_providers(observation, &cx, service) {
                Some(answer) => return Some(answer),
                None => (ObjectKind::Service, service.name.to_string()),
            },
            ObjectRef::Job(job) => (ObjectKind::Job, job.name.to_string()),
            ObjectRef::Allocation(id) => (ObjectKind::Allocation, id.short().to_owned()),
            ObjectRef::Node(id) => (ObjectKind::Node, workload.nodes.get(id).map_or(id, |node| &node.name).to_string()),
            ObjectRef::Server(address) => (ObjectKind::Server, site.raft.server(address).name.to_string()),
            ObjectRef::ConsulNode(name) => (ObjectKind::ConsulNode, name.to_string()),
            ObjectRef::Site => (ObjectKind::Region, observation.label(&site.id)),
        };
        let (state, summary) = health::of(&cx, object);
        let target = ChainStep { kind, name, summary, object: Some(object.clone()), ..ChainStep::default() };
        let mut findings = own_findings(observation, &cx, object, state);
        let worst = findings.iter().map(|each| health_by(each).min(TargetHealth::Degraded)).max().unwrap_or_default();
        let is_readable = site.require_core_current(cx.now).is_ok();
        let health = if is_readable { state.max(worst) } else { state };
        // The shortfall of a group is what its users feel, and its causes lead through the other findings.
        findings.sort_by_key(|each| {
            (
                counts(each),
                matches!(each.signal.subject, ObjectRef::Group(..)),
                each.signal.severity,
                each.caused_by().is_some(),
                is_sample(each),
            )
        });
        let start = findings.last().filter(|_| health != TargetHealth::Healthy);
        let mut chain = start.map(|finding| Chain::from(observation, finding)).unwrap_or_default();
        let begins_elsewhere = chain.steps.first().is_none_or(|(_, step)| step.object != target.object);
        if begins_elsewhere && health > TargetHealth::Unknown {
            let evidence = if chain.steps.is_empty() { health::unwell_allocations(&cx, object) } else { Vec::new() };
            chain.steps.insert(0, (site.id.clone(), ChainStep { evidence, ..target.clone() }));
            // That someone stopped it is all the cause there is.
            chain.has_cause |= matches!(object, ObjectRef::Job(job) if is_switched_off(&cx, job));
        }
        if health == TargetHealth::Healthy {
            // A deployment that failed may be what paged, though the job has since come up.
            chain.advice = findings
                .iter()
                .rev()
                .find_map(|each| each.investigation.as_ref()?.advice.clone().filter(|_| each.is_confirmed()));
        }
        if state == TargetHealth::Unknown {
            chain.missing.push(target.summary.clone());
        }
        let repeats_chain = |each: &Finding| {
            chain.holds(&each.id)
                || each.caused_by().is_some_and(|cause| chain.holds(cause))
                || chain
                    .findings
                    .iter()
                    .any(|own| own.investigation.is_some() && own.investigation == each.investigation)
        };
        findings.retain(|each| !repeats_chain(each));
        let other_findings = findings.into_iter().rev().cloned().collect();
        let is_own = |finding: &Finding| {
            let Signal { names, .. } = &finding.signal;
            match object {
                ObjectRef::Job(job) => finding.signal.job().as_ref() == Some(job),
                ObjectRef::Service(service) => names.service.as_ref() == Some(&service.name),
                _ => finding.site == site.id && finding.signal.is_about(object),
            }
        };
        let is_near =
            |own: &SiteId| *own == site.id || (own.cluster == site.id.cluster && own.provider != site.id.provider);
        let earlier =
            observation.ended.iter().filter(|(_, each)| is_near(&each.site) && is_own(each)).cloned().collect();
        Some(Self {
            site: site.id.clone(),
            target,
            health,
            is_unproven: state == TargetHealth::Unknown,
            chain,
            affects: dependents(&cx, object),
            other_findings,
            earlier,
            examination: examination(observation, &site.id, Some(object)),
        })
    }

    /// The answer about the job that provides a service, or about the worst of several.
    fn of_providers(observation: &Observation, cx: &Context, service: &Key) -> Option<Self> {
        if cx.site.registry.instances(service).iter().any(|entry| cx.cluster.owner(cx.site, entry).is_none()) {
            return None;
        }
        let jobs = providers(cx, service);
        let mut answers: Vec<Self> =
            jobs.into_iter().filter_map(|(site, job)| Self::about(observation, site, &ObjectRef::job(job))).collect();
        answers.sort_by_key(|answer| answer.health);
        let is_served = answers.first().is_some_and(|answer| answer.health < TargetHealth::Down);
        answers.pop().map(|worst| Self {
            health: if is_served { worst.health.min(TargetHealth::Degraded) } else { worst.health },
            ..worst
        })
    }

    fn of_finding(observation: &Observation, finding: &Arc<Finding>) -> Self {
        let (site, subject) = subject_of(observation, finding);
        let cx = observation.site(&site).map(|(cluster, site)| Context { now: observation.now, cluster, site });
        let affects = cx.zip(subject.object.as_ref()).map(|(cx, object)| dependents(&cx, object)).unwrap_or_default();
        let answer = Self::along(observation, finding);
        let is_down =
            cx.zip(subject.object.as_ref()).is_some_and(|(cx, object)| health::of(&cx, object).0 == TargetHealth::Down);
        Self { affects, health: if is_down { TargetHealth::Down } else { answer.health }, ..answer }
    }

    /// The answer about a critical finding is `Down`, although its subject may still work, as a server that two regions list does.
    pub fn is_critical_but_up(&self, observation: &Observation) -> bool {
        let subject = self.target.object.as_ref().filter(|object| !matches!(object, ObjectRef::Finding(_)));
        self.health == TargetHealth::Down
            && subject.zip(observation.site(&self.site)).is_some_and(|(subject, (cluster, site))| {
                health::of(&Context { now: observation.now, cluster, site }, subject).0 == TargetHealth::Healthy
            })
    }

    /// The chain through a finding: from the worst and furthest of its effects to its cause.
    pub fn through(observation: &Observation, finding: &Arc<Finding>) -> Self {
        let all = observation.incident_of(&finding.id).into_iter().flat_map(|incident| &incident.findings);
        let mut from_there = all.skip_while(|each| each.finding.id != finding.id);
        let depth = from_there.next().map_or(usize::MAX, |own| own.depth);
        let effects = from_there.take_while(|each| each.depth > depth);
        let furthest = effects.min_by_key(|each| {
            Reverse((each.finding.signal.severity, each.finding.signal.job().is_some(), each.depth))
        });
        let start = furthest.filter(|each| each.finding.signal.job().is_some() && finding.signal.job().is_some());
        Self {
            affects: Self::of_finding(observation, finding).affects,
            ..Self::along(observation, start.map_or(finding, |each| &each.finding))
        }
    }

    fn along(observation: &Observation, start: &Arc<Finding>) -> Self {
        let (site, subject) = subject_of(observation, start);
        let chain = Chain::from(observation, start);
        Self {
            examination: examination(observation, &site, subject.object.as_ref()),
            site,
            target: ChainStep { summary: start.summary(), ..subject },
            health: chain.findings.iter().map(|each| health_by(each)).max().unwrap_or_default(),
            is_unproven: false,
            chain,
            affects: Vec::new(),
            other_findings: Vec::new(),
            earlier: Vec::new(),
        }
    }

    /// One for each incident, worst first. Its chain begins at the worst of the effects that lie furthest from the cause.
    pub fn of_incidents(observation: &Observation) -> Vec<Self> {
        let answer = |incident: &Arc<Incident>| {
            let is_felt = |ranked: &&RankedFinding| {
                ranked.finding.mute.is_none()
                    && counts(&ranked.finding)
                    && ranked.finding.signal.severity > Severity::Info
            };
            let felt = incident.findings.iter().filter(is_felt);
            let start = felt.clone().min_by_key(|ranked| {
                Reverse((ranked.finding.signal.severity, ranked.finding.signal.job().is_some(), ranked.depth))
            })?;
            let mut answer = Self::along(observation, &start.finding);
            if let (Some(summary), Some((_, step))) = (&incident.summary_of_nodes, answer.chain.steps.last_mut()) {
                step.evidence.insert(0, summary.clone());
            }
            let mut seen: HashSet<_> =
                answer.chain.steps.last().map(|(_, cause)| cause.object.clone()).into_iter().collect();
            let hurt = felt.map(|ranked| subject_of(observation, &ranked.finding).1);
            answer.affects = hurt.filter(|step| seen.insert(step.object.clone())).collect();
            Some(answer)
        };
        observation.incidents.iter().filter_map(answer).collect()
    }

    /// What must be read for it to be complete.
    pub fn interest(&self) -> Interest {
        let examined = self.target.object.iter().map(|object| (self.site.clone(), object.clone())).collect();
        Interest { examined, ..Interest::in_jobs(self.jobs()) }
    }

    /// The jobs whose evidence the answer rests on.
    pub fn jobs(&self) -> Vec<(SiteId, Key)> {
        let steps =
            std::iter::once((&self.site, &self.target)).chain(self.chain.steps.iter().map(|(site, step)| (site, step)));
        let jobs = steps.filter_map(|(site, step)| {
            if let Some(ObjectRef::Job(job)) = &step.object { Some((site.clone(), job.clone())) } else { None }
        });
        jobs.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Of the jobs in its chain.
    pub fn waits(&self, observation: &Observation) -> Vec<Wait> {
        let wait = |(site, job): &(SiteId, Key)| Wait::of(&observation.site(site)?.1.workload, job, observation.now);
        self.jobs().iter().filter_map(wait).collect()
    }
}

/// The jobs that have registered a service, or that should.
pub fn providers<'a>(cx: &Context<'a>, service: &Key) -> BTreeSet<(&'a SiteId, &'a Key)> {
    let owners = cx.site.registry.instances(service).iter().filter_map(|entry| cx.cluster.owner(cx.site, entry));
    let mut jobs: BTreeSet<_> = owners.map(|(region, each)| (&region.id, &each.job)).collect();
    let graph = ServiceGraph::of(cx.site);
    let declaring =
        graph.providers(&id_of(service)).iter().filter(|(spec, group)| !spec.job.stopped && group.count > 0);
    jobs.extend(declaring.map(|(spec, _)| (&cx.site.id, &spec.job.key)));
    jobs
}

/// An allocation is explained by its job's findings, a run by its parent's, and what cannot be read by its region's.
fn own_findings<'a>(
    observation: &'a Observation,
    cx: &Context,
    object: &ObjectRef,
    state: TargetHealth,
) -> Vec<&'a Arc<Finding>> {
    let workload = &cx.site.workload;
    let about = |object: &ObjectRef| findings_about(observation, cx, object);
    match object {
        _ if cx.site.require_core_current(cx.now).is_err() => about(&ObjectRef::Site),
        ObjectRef::Site => {
            let all = observation.all_findings().chain(&observation.muted);
            all.filter(|each| subject_of(observation, each).0 == cx.site.id).collect()
        }
        ObjectRef::Allocation(id) => {
            let mut all =
                workload.allocations.get(id).map(|each| about(&ObjectRef::job(&each.job))).unwrap_or_default();
            all.retain(|each| {
                let is_named = each.signal.subject.allocation_id() == Some(id) || each.signal.related.contains(object);
                is_named && (state != TargetHealth::Healthy || !matches!(each.signal.subject, ObjectRef::Group(..)))
            });
            all
        }
        ObjectRef::Job(job) => match (about(object), workload.jobs.get(job).and_then(|job| job.parent_key())) {
            (own, Some(parent)) if own.is_empty() && state == TargetHealth::Down => about(&ObjectRef::Job(parent)),
            (own, _) => own,
        },
        // A machine is one thing to its user, whichever of its agents is in trouble.
        ObjectRef::Node(id) => {
            let agent = workload.nodes.get(id).and_then(|node| cx.cluster.consul_node_of(node));
            let of_agent = agent.map(|(site, node)| {
                findings_about(observation, &Context { site, ..*cx }, &ObjectRef::ConsulNode(node.name.clone()))
            });
            [about(object), of_agent.unwrap_or_default()].concat()
        }
        _ => about(object),
    }
}

fn is_switched_off(cx: &Context, job: &Key) -> bool {
    let workload = &cx.site.workload;
    workload.jobs.get(job).is_some_and(|job| job.stopped)
        || workload.current_spec(job).is_some_and(|spec| {
            spec.groups.iter().all(|group| group.count == 0) || spec.schedule.as_ref().is_some_and(|each| !each.enabled)
        })
}

/// Only Consul's services have no namespace.
fn id_of(service: &Key) -> ServiceId {
    (if service.namespace.is_empty() { Provider::Consul } else { Provider::Nomad }, service.clone())
}

fn dependents(cx: &Context, object: &ObjectRef) -> Vec<ChainStep> {
    let workload = &cx.site.workload;
    let jobs: BTreeSet<&Key> = match object {
        ObjectRef::Job(job) => [job].into(),
        ObjectRef::Allocation(id) => workload.allocations.get(id).map(|each| &each.job).into_iter().collect(),
        ObjectRef::Node(id) => {
            workload.on_node(id).filter(|each| each.is_wanted() || each.was_lost()).map(|each| &each.job).collect()
        }
        _ => BTreeSet::new(),
    };
    let specs = jobs.iter().filter_map(|job| workload.current_spec(job));
    let mut services: Vec<ServiceId> =
        specs.flat_map(|spec| spec.groups.iter().flat_map(|group| provided_by(&spec.job.key, group))).collect();
    if let ObjectRef::Service(service) = object {
        services.push(id_of(service));
    }
    let regions: Vec<_> = if cx.is_consul() { cx.cluster.sites_of(Provider::Nomad).collect() } else { vec![cx.site] };
    let mut all: BTreeSet<&Key> =
        regions.into_iter().flat_map(|region| ServiceGraph::of(region).dependents(services.clone())).collect();
    all.extend(jobs);
    all.into_iter().filter(|job| ObjectRef::job(job) != *object).map(job_step).collect()
}
