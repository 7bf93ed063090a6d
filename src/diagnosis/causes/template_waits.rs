//! Makes the reads that hold a template up, to tell what is absent from what its task may not read or cannot reach.

use super::failing_group::FailingGroup;
use super::inquiry::{Inquiry, start_with};
use crate::client::resources::acl_objects::AclPolicies;
use crate::client::resources::key_exists::KeyExists;
use crate::client::resources::variables::{MOST_VARIABLES, Variables};
use crate::diagnosis::jobs::runs::reported_as;
use crate::diagnosis::prelude::*;

/// A client's blocking query has returned by then, so a younger variable or key may just have been created.
const SEEN_WITHIN: Duration = seconds(5);

/// Returns whether the client's log has nothing to add.
pub fn weigh(inquiry: &mut Inquiry, failing: &FailingGroup) -> bool {
    let events =
        failing.leading.allocation.tasks().iter().filter(|task| !task.is_serving()).flat_map(|task| &task.events);
    let held = failing.leading.event().filter(|event| event.is_held_by_template()).or_else(|| {
        events.filter(|event| event.is_held_by_template() && !event.is_template_wait()).max_by_key(|event| event.at)
    });
    let Some(event) = held else { return false };
    let weigh_read = |read: &TemplateRead| match read {
        TemplateRead::Variable(variable) => weigh_variable(inquiry, failing, variable),
        TemplateRead::Key(key) => weigh_key(inquiry, failing, key, event),
        TemplateRead::InDatacenter(name) => weigh_datacenter(inquiry, name),
        TemplateRead::Other => false,
    };
    let explained: Vec<bool> = event.template_reads().iter().take(3).map(weigh_read).collect();
    inquiry.found.replacement_would_fail |= explained.contains(&true);
    explained.contains(&true)
}

fn weigh_variable(inquiry: &mut Inquiry, failing: &FailingGroup, variable: &Key) -> bool {
    let (Context { site, now, .. }, job) = (inquiry.cx, reported_as(&inquiry.cx, &failing.job));
    let (path, own) = (&variable.name, format!("nomad/jobs/{}", job.name));
    let what = format!("whether the variable {path} exists");
    let mut all = inquiry.read::<Variables>(site, Text::default(), now, &what);
    if all.is_some_and(|all| all.len() >= MOST_VARIABLES) {
        all = inquiry.read::<Variables>(site, path.clone(), now, &what);
    }
    let stored = all.into_iter().flatten().find(|each| (&each.namespace, &each.path) == (&variable.namespace, path));
    let group = format!("{own}/{}", failing.leading.allocation.group);
    let is_its_own = variable.namespace == job.namespace
        && (["nomad/jobs", &own, &group].contains(&&**path) || path.starts_with(&format!("{group}/")));
    let rule = format!(
        "with ACLs, a task reads only the variables of its own job, group and task under {own}, unless a policy on the job allows more"
    );
    match stored {
        // For minutes, a variable that the task may not read has the same event as one that does not exist.
        None if is_its_own => {
            let next = format!("Create the variable {path}. The task starts by itself then.");
            let advice = Advice::to_repair(next, &site.id, RepairAction::SetVariable(variable.clone()));
            inquiry.found.advice = all.map(|_| advice).or(inquiry.found.advice.take());
        }
        None => inquiry.note(format!("{path} may exist and be denied: {rule}")),
        Some(stored) if now.since(stored.written()) < SEEN_WITHIN || is_its_own => return false,
        Some(_) => {
            let policies = inquiry.read::<AclPolicies>(site, (), now, "the ACL policies");
            let failure =
                site.reads.get(&Query::AclPolicies).map(|read| read.failure.as_ref().map(|failure| failure.kind));
            // Without ACLs nothing is denied, and only the client's log can tell.
            if matches!(failure, None | Some(Some(FailureKind::NotFound))) {
                inquiry.note(format!("{path} exists"));
                return false;
            }
            let attached = policies.into_iter().flatten().filter(|policy| policy.is_attached_to(&job));
            let grant = format!("read {path}, in a policy that is attached to {job}. It starts by itself then.");
            if let Some(newest) = attached.max_by_key(|policy| policy.index) {
                let advice =
                    Advice::new(format!("Let it {grant}"), inquiry.cx.command("acl policy info", Some(&newest.name)));
                let cause = Cause::Policy(newest.name.clone(), job, path.clone());
                inquiry.add_stated(cause, Edge::Renders, Some(advice));
            } else {
                inquiry.found.reason = Some(format!("{path} exists, so the task may not read it").into());
                inquiry.found.advice =
                    Some(Advice::new(format!("Let it {grant}"), inquiry.cx.command("acl policy list", None)));
            }
            inquiry.note(format!("{path} exists: {rule}"));
        }
    }
    true
}

fn weigh_key(inquiry: &mut Inquiry, failing: &FailingGroup, key: &Text, event: &TaskEvent) -> bool {
    let cx = inquiry.cx;
    let Some(datacenter) = cx.cluster.datacenter_of(cx.site, failing.leading.allocation) else { return false };
    let has_acls = datacenter.has_consul_acls();
    match inquiry.read::<KeyExists>(datacenter, key.clone(), cx.now, &format!("whether the key {key} exists")) {
        Some(false) if event.is_template_wait() => {
            let or_hidden = if has_acls { ", or hides it from this console too" } else { "" };
            inquiry.note(format!("{} has no key {key}{or_hidden}", datacenter.id));
            let next = format!("Create the key {key}, or correct its name in the template.");
            inquiry.found.advice = Some(Advice::to_repair(next, &datacenter.id, RepairAction::SetKey(key.clone())));
            inquiry.has_cause = true;
            !has_acls
        }
        Some(true) if cx.now.since(event.at) >= SEEN_WITHIN => {
            let node = &failing.leading.allocation.node_name;
            let (reason, next) = if has_acls {
                (
                    "its Consul token may not read it",
                    format!("Give the Consul token of the task, or of Nomad on {node}, key:read on {key}."),
                )
            } else {
                (
                    "its client does not get it from Consul",
                    format!("Check the way from Nomad on {node} to its Consul agent."),
                )
            };
            inquiry.found.reason = Some(format!("the key exists, so {reason}").into());
            inquiry.found.advice = Some(Advice::new(next, cx.monitor_command(&failing.leading.allocation.node)));
            inquiry.found.replacement_would_fail |= has_acls;
            inquiry.has_cause = has_acls;
            false
        }
        _ => false,
    }
}

fn weigh_datacenter(inquiry: &mut Inquiry, name: &Text) -> bool {
    let cx = inquiry.cx;
    if let Some(site) = cx.cluster.site(Provider::Consul, name) {
        let outages = inquiry.along(&Context { site, ..cx }.link(Edge::LedBy, ObjectRef::Site));
        for outage in &outages {
            let advice = start_with(&site.id.to_string(), outage);
            inquiry.add_stated(Cause::Finding(outage.id.clone()), Edge::Needs, Some(advice));
        }
        return !outages.is_empty();
    }
    let members =
        cx.cluster.entry_points.get(&Provider::Consul).filter(|entry| entry.answered && entry.failure.is_none());
    if members.is_some() {
        let known = listed(cx.cluster.sites_of(Provider::Consul).map(|site| &site.id.name), 5);
        inquiry.note(format!("it reads from the datacenter {name}, which is not among those watched: {known}"));
    }
    false
}
