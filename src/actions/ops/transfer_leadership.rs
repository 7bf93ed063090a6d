//! Makes another server the leader.

use crate::actions::ops::prelude::*;
use crate::actions::peers::{peer_states, read_peer};

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct TransferLeadership {
    pub address: Text,
}

#[async_trait]
impl Action for TransferLeadership {
    fn permission(&self) -> Permission<'_> {
        Permission::Management
    }

    fn needs(&self, _: Provider) -> &'static [Source] {
        &[Source::Autopilot]
    }

    fn since_nomad(&self) -> Option<[u32; 2]> {
        Some([1, 7])
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let address = &self.address;
        let transport = runner.connections.transport(site)?;
        let (server, others) = read_peer(&transport, site, address).await?;
        require!(!server.leader, "{} already leads", server.name);
        require!(server.voter && server.healthy, "{} is not a healthy voter", server.name);
        let healthy = others.iter().filter(|other| other.healthy).count() + 1;
        let impact = format!(
            "Writes pause for an election, and every node's heartbeat timer starts over. {healthy} of {} voters are healthy.",
            others.len() + 1
        );
        Ok(PlannedStep::new(site, format!("make {} the leader of {site}", server.name), &server.name, impact)
            .sending(request(site, &server.id))
            .resting_on(peer_states(&others))
            .verified_by((transport, site.name.clone(), address.clone()), |(transport, site, address), _| async move {
                let leader = transport.leadership(&site).await?.leader;
                Ok(Progress::when(
                    leader.as_ref() == Some(&address),
                    format!("the leader is {}", leader.as_deref().unwrap_or("nobody")),
                ))
            }))
    }
}

fn request(site: &SiteId, server_id: &Text) -> Write {
    writes::with_id(writes::put(site, &["operator", "raft", "transfer-leadership"], None, Value::Null), server_id)
}

fn offers(menu: &mut Menu) {
    if let ObjectRef::Server(address) = menu.object {
        menu.add("make it the leader", TransferLeadership { address: address.clone() });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a server the leader
    TransferLeadership {
        /// Its name or its Raft address
        server: String,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::TransferLeadership { server } = self;
        find.server(&server, |_, address| TransferLeadership { address })
    }
}
