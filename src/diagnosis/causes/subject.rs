//! What one investigation is about. Several findings may share it.

use crate::diagnosis::jobs::runs::allocations_with_runs;
use crate::diagnosis::prelude::*;
use crate::diagnosis::rules;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// A job and one of its groups.
    Tasks(Key, Text),
    Placement(Key),
    /// One that Nomad does not run.
    ConsulService(Key),
    /// The effects of the finding with this id.
    Effects(Text),
    /// The agents that the finding with this id is about.
    Agents(Text),
}

impl Subject {
    /// With its site, which for an allocation's entry in Consul is the allocation's region.
    pub fn of(cx: &Context, finding: &Finding) -> Option<(SiteId, Self)> {
        let signal = &finding.signal;
        let here = |subject| Some((cx.site.id.clone(), subject));
        match (rules::named(&finding.rule)?.investigates, &signal.subject) {
            (Investigates::Nothing, _) => None,
            (Investigates::Effects, subject) => {
                here(Self::Effects(finding.id.clone())).filter(|_| *subject != ObjectRef::Site)
            }
            (Investigates::Agents, _) => here(Self::Agents(finding.id.clone()))
                .filter(|_| signal.severity > Severity::Info && cx.site.logs.is_none()),
            (Investigates::Placement, _) => here(Self::Placement(signal.job()?)),
            (Investigates::Tasks, ObjectRef::Group(job, group)) => here(Self::Tasks(job.clone(), group.clone())),
            (Investigates::Tasks, ObjectRef::Job(job)) => {
                let named =
                    signal.related.iter().find_map(|each| cx.site.workload.allocations.get(each.allocation_id()?));
                let least_well = || {
                    let all = allocations_with_runs(cx, job);
                    all.max_by_key(|each| (each.last_failure(), each.deployment_healthy != Some(true), each.created))
                };
                here(Self::Tasks(job.clone(), named.or_else(least_well)?.group.clone()))
            }
            (Investigates::Tasks, subject) => match subject
                .allocation_id()
                .and_then(|id| cx.cluster.allocation(cx.site, id))
            {
                Some((region, each)) => Some((region.id.clone(), Self::Tasks(each.job.clone(), each.group.clone()))),
                None => here(Self::ConsulService(Key::new("", subject.service_name()?))).filter(|_| cx.is_consul()),
            },
        }
    }

    pub fn job(&self) -> Option<&Key> {
        match self {
            Self::Tasks(job, _) | Self::Placement(job) => Some(job),
            Self::ConsulService(_) | Self::Effects(_) | Self::Agents(_) => None,
        }
    }
}
