//! The action that a piece of advice names.

use super::menu::Offer;
use super::ops::drain::Drain;
use super::ops::edit::Edit;
use super::ops::eligibility::SetEligibility;
use super::ops::evaluate::Evaluate;
use super::ops::intention::SetIntention;
use super::ops::promote::Promote;
use super::ops::reschedule::Reschedule;
use super::ops::restart::Restart;
use super::ops::revert::Revert;
use super::ops::set::{SetTask, Setting};
use super::ops::set_key::SetKey;
use super::ops::set_variable::SetVariable;
use super::ops::start::Start;
use super::ops::stop::Stop;
use super::ops::transfer_leadership::TransferLeadership;
use super::ops::{resume_broker, retry};
use crate::actions::prelude::*;
use crate::diagnosis::observation::Observation;

impl Offer {
    pub fn of_repair(observation: &Observation, Repair { site, action }: &Repair) -> Self {
        let node = |id: &Text| {
            observation
                .site(site)
                .and_then(|(_, region)| region.workload.nodes.get(id))
                .map_or(id, |node| &node.name)
                .to_string()
        };
        let instance = |job: &Key, id: &Text| format!("{job} ({})", id.short());
        let (label, object, intent): (String, _, _) = match action.clone() {
            RepairAction::Revert(job, version, with_old_counts) => (
                format!("revert to version {version}"),
                job.to_string(),
                Intent::new(site, Revert { job, version, with_old_counts, asks: false }),
            ),
            RepairAction::Start(job) => ("start the job".into(), job.to_string(), Intent::new(site, Start { job })),
            RepairAction::Stop(job) => {
                ("stop the job".into(), job.to_string(), Intent::new(site, Stop { job, keeps_runs: false }))
            }
            RepairAction::Promote(job) => {
                ("promote the deployment".into(), job.to_string(), Intent::new(site, Promote { job }))
            }
            RepairAction::Evaluate(job) => {
                ("evaluate the job".into(), job.to_string(), Intent::new(site, Evaluate { job }))
            }
            RepairAction::Restart(job, id) => (
                "restart the allocation".into(),
                instance(&job, &id),
                Intent::new(site, Restart { job, id, task: None }),
            ),
            RepairAction::Reschedule(job, id) => {
                ("reschedule the allocation".into(), instance(&job, &id), Intent::new(site, Reschedule { job, id }))
            }
            RepairAction::TransferLeadership(address) => (
                "make it the leader".into(),
                observation.site(site).map_or(address.clone(), |(_, site)| site.raft.server(&address).name).to_string(),
                Intent::new(site, TransferLeadership { address }),
            ),
            RepairAction::Drain(id) => ("drain the node".into(), node(&id), Intent::new(site, Drain::of(id))),
            RepairAction::Eligible(id) => (
                "make the node eligible".into(),
                node(&id),
                Intent::new(site, SetEligibility { node: id, eligible: true }),
            ),
            RepairAction::Set(job, group, task, resource, amount) => {
                let setting = Setting::Resource(resource, amount);
                let (label, object) = (format!("set {}", setting.describe()), format!("{job}.{group}, task {task}"));
                let action = SetTask { job, group: Some(group), task: Some(task), settings: vec![setting], asks: true };
                (label, object, Intent::new(site, action))
            }
            RepairAction::Edit(job) => {
                ("edit the job".into(), job.to_string(), Intent::new(site, Edit { job, resumes: false }))
            }
            RepairAction::Retry(job) => (retry::LABEL.into(), job.to_string(), Intent::new(site, retry::Retry { job })),
            RepairAction::SetVariable(variable) => (
                "change an item of the variable".into(),
                variable.to_string(),
                Intent::new(site, SetVariable::of(variable)),
            ),
            RepairAction::SetKey(key) => ("change the key".into(), key.to_string(), Intent::new(site, SetKey::of(key))),
            RepairAction::AllowCalls(source, destination) => {
                let action = SetIntention { source, destination, allows: Some(true) };
                (action.label(), String::new(), Intent::new(site, action))
            }
            RepairAction::ResumeBroker => {
                (resume_broker::LABEL.into(), site.to_string(), Intent::new(site, resume_broker::ResumeBroker))
            }
        };
        Self { label: label.into(), object: object.into(), intents: vec![intent], is_recommended: true }
    }
}
