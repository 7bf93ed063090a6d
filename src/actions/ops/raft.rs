//! Transfer leadership, and remove a dead peer. The servers themselves would remove a live voter without a word.

use std::path::Path;

use crate::actions::planned_step::{PlannedStep, Progress};
use crate::actions::{ActionRunner, Refusal, Result, require};
use crate::api::{Transport, writes};
use crate::model::{ServerHealth, SiteId, Text};

/// The server, and the other voters.
async fn read(transport: &Transport, site: &SiteId, address: &Text) -> Result<(ServerHealth, Vec<ServerHealth>)> {
    let (mut own, mut others): (Vec<_>, Vec<_>) =
        transport.autopilot(&site.name).await?.into_iter().partition(|each| each.address == *address);
    others.retain(|other| other.voter);
    others.sort_by(|a, b| a.address.cmp(&b.address));
    Ok((own.pop().ok_or_else(|| Refusal(format!("{address} is not a peer of {site}")))?, others))
}

fn standing(servers: &[ServerHealth]) -> Vec<(&Text, bool, bool)> {
    servers.iter().map(|server| (&server.id, server.healthy, server.leader)).collect()
}

pub async fn transfer_leadership(runner: &ActionRunner, site: &SiteId, address: &Text) -> Result<PlannedStep> {
    let transport = runner.connections.transport(site)?;
    let (server, others) = read(&transport, site, address).await?;
    require!(!server.leader, "{} already leads", server.name);
    require!(server.voter && server.healthy, "{} is not a healthy voter", server.name);
    let healthy = others.iter().filter(|other| other.healthy).count() + 1;
    let impact = format!(
        "Writes pause for an election, and every node's heartbeat timer starts over. {healthy} of {} voters are healthy.",
        others.len() + 1
    );
    Ok(PlannedStep::new(site, format!("make {} the leader of {site}", server.name), &server.name, impact)
        .sending(writes::transfer_leadership(site, &server.id))
        .resting_on(standing(&others))
        .verified_by((transport, site.name.clone(), address.clone()), |(transport, site, address), _| async move {
            let leader = transport.leadership(&site).await?.leader;
            Ok(Progress::when(
                leader.as_ref() == Some(&address),
                format!("the leader is {}", leader.as_deref().unwrap_or("nobody")),
            ))
        }))
}

pub async fn remove_peer(runner: &ActionRunner, site: &SiteId, address: &Text, backup: &Path) -> Result<PlannedStep> {
    let transport = runner.connections.transport(site)?;
    let (server, others) = read(&transport, site, address).await?;
    require!(!server.healthy && !server.leader, "{} is alive", server.name);
    let members = transport.members().await?;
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
    Ok(PlannedStep::new(site, format!("remove the peer {} ({address}) from {site}", server.name), &server.name, impact)
        .saving(backup.into(), false)
        .sending(writes::remove_peer(site, &server.id))
        .resting_on(standing(&others))
        .verified_by((transport, site.name.clone(), address.clone()), |(transport, site, address), _| async move {
            let peers = transport.leadership(&site).await?.peers;
            Ok(Progress::when(!peers.contains(&address), format!("the peers are {}", crate::model::listed(&peers, 7))))
        }))
}
