//! Tells gossip that a failed member has left: a Nomad server, or any Consul agent.

use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct ForceLeave {
    name: Text,
}

#[async_trait]
impl Action for ForceLeave {
    fn permission(&self) -> Permission<'_> {
        Permission::AgentWrite
    }

    fn needs(&self, _: Provider) -> &'static [Source] {
        &[]
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let Self { name } = self;
        match intent.site.provider {
            Provider::Nomad => in_nomad(runner, &intent.site, name).await,
            Provider::Consul => in_consul(runner, &intent.site, name).await,
        }
    }
}

fn state_of(name: &str, has_left: bool) -> Progress {
    Progress::when(has_left, format!("{name} {}", if has_left { "has left" } else { "is still a member" }))
}

async fn in_nomad(runner: &ActionRunner, site: &SiteId, name: &Text) -> Result<PlannedStep> {
    let transport = runner.connections.transport(site)?;
    let find = |members: Vec<Member>, region: &Text, name: &Text| {
        members.into_iter().find(|each| each.site == *region && each.name == *name)
    };
    let member = find(transport.members().await?, &site.name, name)
        .ok_or_else(|| Refusal(format!("gossip knows no server {name} in {site}")))?;
    // Nomad answers 200 for any name, and leaves a live server as it is.
    require!(
        member.status == MemberStatus::Failed,
        "gossip calls {name} {}, and only a failed member is made to leave",
        member.status
    );
    let impact =
        "The servers stop trying to reach it, and the leader removes it from Raft. If it runs again, it joins again."
            .into();
    let request = Write {
        agent: transport.server_in_place_of_client(&site.name).await?,
        query: vec![("node", format!("{name}.{}", site.name).into())],
        ..writes::put(site, &["agent", "force-leave"], None, Value::Null)
    };
    let draft = PlannedStep::new(site, format!("make {name} leave {site}"), name, impact).sending(request);
    Ok(draft.verified_by(
        (transport, site.name.clone(), name.clone()),
        move |(transport, region, name), _| async move {
            Ok(state_of(&name, find(transport.members().await?, &region, &name).is_none_or(|member| member.has_left())))
        },
    ))
}

async fn in_consul(runner: &ActionRunner, site: &SiteId, name: &Text) -> Result<PlannedStep> {
    let datacenter = runner.connections.datacenter(site)?;
    let (own, theirs) =
        (datacenter.transport.own_peers().await?, datacenter.transport.leadership(&site.name).await?.peers);
    require!(
        own.iter().any(|peer| theirs.contains(peer)),
        "the agent that is asked must be in {}; give one with --consul-address",
        site.name
    );
    let catalog = datacenter.consistent_catalog().await?.catalog;
    let mut nodes = catalog.nodes.iter();
    let node = nodes.find(|node| node.name == *name).ok_or_else(|| Refusal(format!("{site} has no node {name}")))?;
    require!(
        node.agent_alive == Some(false),
        "gossip does not call {name} failed, and only a failed member is made to leave"
    );
    let entries = catalog.registrations.iter().filter(|entry| entry.node == *name).count();
    let impact = format!(
        "The node and its entries ({entries}) leave the catalog. If its agent runs again, it joins and registers them again."
    );
    let request = Write { query: Vec::new(), ..writes::put(site, &["agent", "force-leave", name], None, Value::Null) };
    let draft = PlannedStep::new(site, format!("make {name} leave {site}"), name, impact).sending(request);
    Ok(draft.verified_by((datacenter, name.clone()), |(datacenter, name), _| async move {
        Ok(state_of(&name, datacenter.consistent_catalog().await?.catalog.nodes.iter().all(|node| node.name != name)))
    }))
}

fn offers(menu: &mut Menu) {
    let failed = match menu.object {
        ObjectRef::Server(address) => menu
            .site
            .raft
            .server(address)
            .member
            .filter(|each| each.status == MemberStatus::Failed)
            .map(|each| each.name),
        ObjectRef::ConsulNode(name) => menu
            .site
            .catalog_nodes
            .get(name)
            .filter(|node| node.agent_alive == Some(false))
            .map(|node| node.name.clone()),
        _ => None,
    };
    if let Some(name) = failed {
        menu.add("make the failed member leave", ForceLeave { name });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Tell gossip that a failed Nomad server or Consul agent has left
    ForceLeave {
        /// Its name. If both products have a member of that name, add --no-nomad or leave Consul's address out
        member: String,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::ForceLeave { member } = self;
        let (site, name) = find.only("Nomad server or Consul node", &member, |site| {
            let servers =
                site.raft.members.iter().filter(|_| site.id.provider == Provider::Nomad).map(|each| &each.name);
            servers
                .chain(site.catalog_nodes.keys())
                .filter(|name| **name == &*member)
                .take(1)
                .map(|name| (name.to_string(), name.clone()))
                .collect()
        })?;
        Ok(vec![Intent::new(&site, ForceLeave { name })])
    }
}
