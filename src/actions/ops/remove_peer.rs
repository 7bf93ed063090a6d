//! Removes a dead server from Raft. The servers themselves would remove a live voter without a warning.

use crate::actions::ops::prelude::*;
use crate::actions::peers::{peer_states, read_peer};

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct RemovePeer {
    address: Text,
    backup: PathBuf,
}

#[async_trait]
impl Action for RemovePeer {
    fn permission(&self) -> Permission<'_> {
        Permission::Management
    }

    fn needs(&self, _: Provider) -> &'static [Source] {
        &[Source::Autopilot]
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let RemovePeer { address, backup } = self;
        let transport = runner.connections.transport(site)?;
        let (server, others) = read_peer(&transport, site, address).await?;
        require!(!server.healthy && !server.leader, "{} is alive", server.name);
        let members = transport.members().await?;
        require!(
            members.iter().any(|member| member.site == site.name),
            "the agent that is asked does not know whether gossip calls {} alive; give the address of a server",
            server.name
        );
        let gossips =
            members.iter().any(|member| member.site == site.name && member.address == *address && member.is_alive());
        require!(
            !gossips,
            "gossip still calls {} alive, so the leader would add it again; that takes about 40 s to change",
            server.name
        );
        let healthy = others.iter().filter(|other| other.healthy).count();
        require!(
            healthy > others.len() / 2,
            "that would leave {healthy} healthy of {} voters, which is no quorum",
            others.len()
        );
        let spare = healthy - (others.len() / 2 + 1);
        let impact = format!(
            "A snapshot is saved first. {healthy} healthy of {} voters remain, and {spare} more may fail.",
            others.len()
        );
        Ok(PlannedStep::new(
            site,
            format!("remove the peer {} ({address}) from {site}", server.name),
            &server.name,
            impact,
        )
        .saving(backup.into(), false)
        .sending(request(site, &server.id))
        .resting_on(peer_states(&others))
        .verified_by(
            (transport, site.name.clone(), address.clone()),
            |(transport, site, address), _| async move {
                let peers = transport.leadership(&site).await?.peers;
                Ok(Progress::when(
                    !peers.contains(&address),
                    format!("the peers are {}", crate::cluster::listed(&peers, 7)),
                ))
            },
        ))
    }
}

fn request(site: &SiteId, server_id: &Text) -> Write {
    writes::with_id(writes::delete(site, &["operator", "raft", "peer"], None), server_id)
}

fn offers(menu: &mut Menu) {
    if let ObjectRef::Server(address) = menu.object {
        let backup = menu.runner.snapshot_path(&menu.site.id);
        menu.add("remove the dead peer", RemovePeer { address: address.clone(), backup });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Remove a dead server from Raft, after saving a snapshot
    RemovePeer {
        /// Its name or its Raft address
        server: String,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::RemovePeer { server } = self;
        find.server(&server, |site, address| RemovePeer { address, backup: find.runner.snapshot_path(site) })
    }
}
