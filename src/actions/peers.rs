//! What the actions on a Raft peer share.

use crate::actions::prelude::*;
use crate::client::api::Transport;

/// The server, and the other voters.
pub async fn read_peer(
    transport: &Transport,
    site: &SiteId,
    address: &Text,
) -> Result<(ServerHealth, Vec<ServerHealth>)> {
    let (mut own, mut others): (Vec<_>, Vec<_>) =
        transport.autopilot(&site.name).await?.into_iter().partition(|each| each.address == *address);
    others.retain(|other| other.voter);
    others.sort_by(|a, b| a.address.cmp(&b.address));
    Ok((own.pop().ok_or_else(|| Refusal(format!("{address} is not a peer of {site}")))?, others))
}

pub fn peer_states(servers: &[ServerHealth]) -> Vec<(&Text, bool, bool)> {
    servers.iter().map(|server| (&server.id, server.healthy, server.leader)).collect()
}
