//! What can be done about a finding or to an object, the recommended action first.

use std::sync::Arc;

use super::recheck::regions_behind;
use super::{Action, ActionRunner, Intent, Refusal, Result};
use crate::analysis::rule::{Remedy, Rule};
use crate::engine::Observation;
use crate::model::{Finding, ObjectRef, RuleId, SiteId, TaskState, TaskStatus, Text, parse_span, seconds};

#[derive(Clone, Debug)]
pub struct Offer {
    pub label: Text,
    /// One for each target.
    pub intents: Vec<Intent>,
}

impl Offer {
    fn new(label: &str, site: &SiteId, action: Action) -> Self {
        Self { label: label.into(), intents: vec![Intent::new(site, action)] }
    }

    /// What must be asked before it can be planned.
    pub fn question(&self) -> Option<&'static str> {
        match self.intents.first()?.action {
            Action::Signal { .. } => Some("Which signal, such as SIGHUP?"),
            Action::Scale { .. } => Some("To what count? For one of several groups: GROUP COUNT"),
            Action::Revert(..) => Some("To which version? Enter alone takes the one before"),
            Action::Exec { .. } => Some("Which command? Enter alone runs /bin/sh"),
            Action::Drain(..) => Some("After how long are the remaining allocations stopped, such as 1h?"),
            _ => None,
        }
    }

    pub fn answered(mut self, answer: &str) -> Result<Vec<Intent>> {
        let (answer, invalid) = (answer.trim(), |what| Refusal(format!("{:?} is not {what}", answer.trim())));
        for intent in &mut self.intents {
            match &mut intent.action {
                Action::Signal { signal, .. } => *signal = answer.into(),
                Action::Exec { command, .. } => *command = Text::new(answer).non_empty().unwrap_or("/bin/sh".into()),
                Action::Revert(_, version) if !answer.is_empty() => {
                    *version = answer.parse().map_err(|_| invalid("a version number"))?;
                }
                Action::Drain(_, deadline) => {
                    *deadline = parse_span(answer).ok_or_else(|| invalid("a time with its unit"))?;
                }
                Action::Scale { group, count, .. } => {
                    let (name, number) = answer.rsplit_once(' ').unwrap_or(("", answer));
                    (*group, *count) =
                        (Text::new(name.trim()).non_empty(), number.parse().map_err(|_| invalid("a count"))?);
                }
                _ => {}
            }
        }
        Ok(self.intents)
    }
}

/// The repairs of a finding, gentlest first.
pub fn repairs(observation: &Observation, finding: &Arc<Finding>) -> Vec<Offer> {
    let Some((cluster, site)) = observation.site(&finding.site) else { return Vec::new() };
    let subject = &finding.diagnosis.subject;
    let mut regions = regions_behind(cluster, finding).into_iter().filter_map(|region| cluster.sites.get(&region));
    let owner = regions.find_map(|region| Some((region, region.workload.allocations.get(subject.allocation_id()?)?)));
    let [reregister, restart, reschedule, render] =
        owner.filter(|(_, allocation)| allocation.is_live()).map_or_else(Default::default, |(region, allocation)| {
            let (job, id) = (&allocation.job, &allocation.id);
            let offer = |label, action| Some(Offer::new(label, &region.id, action));
            let restart = |task| Action::Restart { job: job.clone(), allocation: id.clone(), task };
            let groups = region.workload.group_of(allocation);
            let template = groups
                .into_iter()
                .flat_map(|group| &group.templates)
                .find(|each| matches!(subject, ObjectRef::File(_, path) if *path == each.path));
            [
                offer("register again, with no restart", Action::Reregister(job.clone(), id.clone())),
                offer("restart the allocation", restart(None)),
                offer("reschedule the allocation", Action::Reschedule(job.clone(), id.clone())),
                template
                    .filter(|each| each.renders_on_restart)
                    .and_then(|each| offer("restart the task", restart(Some(each.task.clone())))),
            ]
        });
    let remove = match subject.clone() {
        ObjectRef::Registration(entry) => Some(Offer::new(
            "remove the registration",
            &site.id,
            Action::Deregister { service: entry.service, id: entry.id, node: entry.consul_node },
        )),
        _ => None,
    };
    let mut repairs_in_order: Vec<Offer> = Vec::new();
    for remedy in Rule::named(&finding.rule).map_or(&[][..], |rule| rule.repairs) {
        repairs_in_order.extend(match remedy {
            Remedy::Reregister => reregister.clone(),
            Remedy::RestartAllocation => restart.clone(),
            Remedy::RestartTask => render.clone(),
            Remedy::Reschedule => reschedule.clone(),
            Remedy::RemoveRegistration if repairs_in_order.is_empty() => remove.clone(),
            _ => None,
        });
    }
    for intent in repairs_in_order.iter_mut().flat_map(|offer| &mut offer.intents) {
        intent.repairs = Some(Arc::clone(finding));
    }
    repairs_in_order
}

/// The lever to list first for a finding that has no repair of its own.
fn fits(rule: RuleId, action: &Action) -> bool {
    let remedy = match action {
        Action::Revert(..) => Remedy::Revert,
        Action::FailDeployment(_) => Remedy::FailDeployment,
        Action::Reschedule(..) => Remedy::Reschedule,
        Action::Signal { .. } => Remedy::Signal,
        _ => return false,
    };
    Rule::named(&rule).is_some_and(|rule| rule.suggestions.contains(&remedy))
}
/// One for each running task.
fn shells(observation: &Observation, site: &SiteId, id: &Text) -> Vec<Offer> {
    let Some(allocation) = observation.site(site).and_then(|(_, site)| site.workload.allocations.get(id)) else {
        return Vec::new();
    };
    let offer = |task: &TaskState| {
        let action = Action::Exec {
            job: allocation.job.clone(),
            allocation: id.clone(),
            task: task.name.clone(),
            command: Text::default(),
        };
        Offer::new(&format!("open a shell in {}", task.name), site, action)
    };
    allocation.tasks().iter().filter(|task| task.state == TaskStatus::Running).map(offer).collect()
}
impl ActionRunner {
    /// What applies to every one of the targets, and then the snapshots.
    pub fn offers(&self, targets: &[(SiteId, ObjectRef)]) -> Vec<Offer> {
        let observation = self.latest();
        let mut each = targets.iter().map(|(site, object)| self.offers_for(&observation, site, object));
        let mut offers = each.next().unwrap_or_default();
        for mut others in each {
            offers.retain_mut(|offer| {
                let same = others.iter_mut().find(|other| other.label == offer.label);
                same.map(|other| offer.intents.append(&mut other.intents)).is_some()
            });
        }
        if let [(site, ObjectRef::Allocation(id))] = targets {
            offers.extend(shells(&observation, site, id));
        }
        let save = |site: &crate::state::Site| {
            Intent::new(
                &site.id,
                Action::Save { path: self.snapshot_path(&site.id), stale: site.raft.leader.is_none() },
            )
        };
        let own = targets.first().and_then(|(site, _)| observation.site(site)).map(|(_, site)| vec![save(site)]);
        offers.extend(own.map(|intents| Offer { label: "save a snapshot of this region".into(), intents }));
        let reachable = observation
            .sites()
            .filter(|(_, site)| site.require_current(&[crate::model::Source::Leadership], observation.now).is_ok());
        offers.push(Offer {
            label: "save a snapshot of every region that answers".into(),
            intents: reachable.map(|(_, site)| save(site)).collect(),
        });
        offers
    }

    fn offers_for(&self, observation: &Observation, site: &SiteId, object: &ObjectRef) -> Vec<Offer> {
        let Some((_, state)) = observation.site(site) else { return Vec::new() };
        let actions = match object.clone() {
            ObjectRef::Finding(id) => {
                let Some(finding) = observation.finding(&id) else { return Vec::new() };
                let (subject, repairs) = (&finding.diagnosis.subject, repairs(observation, finding));
                if !repairs.is_empty() {
                    return repairs;
                }
                let object = subject.allocation_id().cloned().map_or_else(|| subject.clone(), ObjectRef::Allocation);
                let mut offers = self.offers_for(observation, site, &object);
                offers.sort_by_key(|offer| !offer.intents.iter().any(|intent| fits(finding.rule, &intent.action)));
                return offers;
            }
            ObjectRef::Allocation(allocation) => {
                let Some(job) = state.workload.allocations.get(&allocation).map(|each| each.job.clone()) else {
                    return Vec::new();
                };
                vec![
                    (
                        "restart the allocation",
                        Action::Restart { job: job.clone(), allocation: allocation.clone(), task: None },
                    ),
                    (
                        "send a signal",
                        Action::Signal { job: job.clone(), allocation: allocation.clone(), signal: Text::default() },
                    ),
                    ("reschedule the allocation", Action::Reschedule(job, allocation)),
                ]
            }
            ObjectRef::Deployment(id) => state.workload.deployments.get(&id).map_or_else(Vec::new, |each| {
                vec![
                    ("promote the deployment", Action::Promote(each.job.clone())),
                    ("fail the deployment", Action::FailDeployment(each.job.clone())),
                ]
                .into_iter()
                .filter(|_| each.is_active())
                .collect()
            }),
            ObjectRef::Job(job) | ObjectRef::Group(job, _) | ObjectRef::Versions(job, _) => vec![
                ("evaluate the job", Action::Evaluate(job.clone())),
                ("scale a group", Action::Scale { job: job.clone(), group: None, count: 0 }),
                (
                    "revert to an earlier version",
                    Action::Revert(
                        job.clone(),
                        state.workload.current_spec(&job).map_or(0, |spec| spec.version.saturating_sub(1)),
                    ),
                ),
                ("promote the deployment", Action::Promote(job.clone())),
                ("fail the deployment", Action::FailDeployment(job.clone())),
                ("stop the job", Action::Stop(job)),
            ],
            ObjectRef::Node(id) => match state.workload.nodes.get(&id) {
                Some(node) if node.draining => vec![("cancel the drain", Action::CancelDrain(id))],
                Some(node) => vec![
                    (
                        if node.eligible { "stop new placements" } else { "allow placements" },
                        Action::SetEligibility(id.clone(), !node.eligible),
                    ),
                    ("drain the node", Action::Drain(id, seconds(3600))),
                ],
                None => Vec::new(),
            },
            ObjectRef::Server(server) => vec![
                (
                    "remove the dead peer",
                    Action::RemovePeer { server: server.clone(), backup: self.snapshot_path(site) },
                ),
                ("make it the leader", Action::TransferLeadership(server)),
            ],
            _ => Vec::new(),
        };
        actions.into_iter().map(|(label, action)| Offer::new(label, site, action)).collect()
    }

    /// Why an offer cannot be taken, as far as that can be told before its question is answered.
    pub async fn check_possible(&self, offer: &Offer) -> Result<()> {
        if offer.question().is_none() {
            return self.propose(offer.intents.clone()).await.map(drop);
        }
        for intent in &offer.intents {
            self.allows(intent).await?;
        }
        Ok(())
    }
}
