//! Removes a registration so that it stays gone.

use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition = Definition { repairs, ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct Deregister {
    entry: RegistrationRef,
}

#[async_trait]
impl Action for Deregister {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.entry.service, &["submit-job", "delete-service-registration"])
    }

    fn remedy(&self) -> Option<Remedy> {
        Some(Remedy::RemoveRegistration)
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let RegistrationRef { service, id, consul_node, .. } = &self.entry;
        match consul_node {
            Some(node) => in_consul(runner, site, node, id).await,
            None => in_nomad(runner, site, service, id).await,
        }
    }
}

/// From Nomad's registry.
async fn in_nomad(runner: &ActionRunner, site: &SiteId, service: &Key, id: &Text) -> Result<PlannedStep> {
    let region = runner.region(site)?;
    let all = region.service(service).await?.rows;
    let entry =
        all.iter().find(|entry| entry.id == *id).ok_or_else(|| Refusal(format!("{service} no longer lists {id}")))?;
    Ok(removal(site, entry, all.iter(), "No task is touched.").sending(nomad_request(site, entry)).verified_by(
        (region, service.clone(), id.clone()),
        |(region, service, id), _| async move {
            Ok(gone(region.service(&service).await?.rows.iter().all(|entry| entry.id != id)))
        },
    ))
}

/// From Consul: at the agent that owns it, which would otherwise put it back.
async fn in_consul(runner: &ActionRunner, site: &SiteId, node: &Text, id: &Text) -> Result<PlannedStep> {
    require!(!id.is_empty(), "the entry has no id, and a removal without one would delete its whole node");
    let datacenter = runner.datacenter_to_change(site)?;
    let catalog = datacenter.consistent_catalog().await?.catalog;
    let entry = catalog.registrations.iter().find(|entry| entry.id == *id && entry.node == *node);
    let (entry, owner) = entry
        .zip(catalog.nodes.iter().find(|each| each.name == *node))
        .ok_or_else(|| Refusal(format!("{node} no longer has {id}")))?;
    let all = catalog.registrations.iter();
    let draft = if owner.agent_alive == Some(true) {
        let unreachable =
            |why| Refusal(format!("the agent on {node} owns it, but {why}; add its address with --consul-address"));
        let (agent, has_it) = datacenter.agent_of(owner, id).await.map_err(unreachable)?;
        require!(
            has_it != Some(false),
            "the agent on {node} does not have it, and removes it from the catalog by itself within two minutes"
        );
        removal(site, entry, all, &format!("The request and the token go to the agent on {node}."))
            .sending(agent_request(site, entry, agent))
    } else {
        let returns =
            owner.agent_alive.map(|_| format!("If the agent on {node} returns, it registers this entry again."));
        removal(site, entry, all, &format!("{node} has no live agent, so the entry is removed from the catalog."))
            .sending(catalog_request(site, entry))
            .warning(returns)
    };
    Ok(draft.verified_by((datacenter, entry.clone()), |(datacenter, entry), _| async move {
        Ok(gone(
            !datacenter
                .consistent_catalog()
                .await?
                .catalog
                .registrations
                .iter()
                .any(|other| other.is_same_entry(&entry)),
        ))
    }))
}

fn removal<'a>(
    site: &SiteId,
    entry: &Registration,
    all: impl Iterator<Item = &'a Registration>,
    how: &str,
) -> PlannedStep {
    let is_usable = |each: &Registration| each.port != 0 && each.health <= Health::Warning;
    let left =
        all.filter(|each| each.service == entry.service && !each.is_same_entry(entry) && is_usable(each)).count();
    let impact = format!("{how} {} is left with {}.", entry.service, counted(left, "other usable instance"));
    let last =
        (left == 0 && is_usable(entry)).then(|| format!("This is the last instance that {} lists.", entry.service));
    let draft =
        PlannedStep::new(site, format!("remove {} at {}", entry.id, entry.endpoint()), &entry.service.name, impact);
    draft.warning(last).resting_on(entry.modify_index)
}

fn gone(is_gone: bool) -> Progress {
    Progress::when(is_gone, if is_gone { "the entry is gone" } else { "the entry is listed" }.into())
}

fn nomad_request(site: &SiteId, entry: &Registration) -> Write {
    writes::delete(site, &["service", &entry.service.name, &entry.id], Some(&entry.service.namespace))
}

fn agent_request(site: &SiteId, entry: &Registration, agent: Text) -> Write {
    Write {
        agent: Some(agent),
        query: Vec::new(),
        ..writes::put(site, &["agent", "service", "deregister", &entry.id], None, Value::Null)
    }
}

/// A transaction, since the catalog's own deregister has no index guard, and with an empty id deletes the node.
fn catalog_request(site: &SiteId, entry: &Registration) -> Write {
    let service = json!({"ID": entry.id, "Service": entry.service.name, "ModifyIndex": entry.modify_index});
    writes::put(
        site,
        &["txn"],
        None,
        json!([{"Service": {"Verb": "delete-cas", "Node": entry.node, "Service": service}}]),
    )
}

fn repairs(menu: &mut Menu, remedy: Remedy) {
    if let (Remedy::RemoveRegistration, ObjectRef::Registration(entry)) = (remedy, menu.object) {
        menu.add("remove the registration", Deregister { entry: RegistrationRef::clone(entry) });
    }
}
