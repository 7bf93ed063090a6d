//! What stands between a site's servers and a quorum, and the recovery for that case.

use serde_json::json;

use crate::client::resources::lan_members::LanMembers;
use crate::client::resources::raft_configuration::RaftConfiguration;
use crate::diagnosis::prelude::*;

/// What has become of a voter.
#[derive(Clone, PartialEq)]
enum Whereabouts {
    /// It answers, or gossip calls it alive and nobody can be asked.
    Present,
    /// Its id is alive at this other address.
    Moved(Text),
    /// A server with another id, and so without its data, has its address.
    Replaced,
    Left,
    Silent,
}

struct Voter {
    name: Text,
    /// Empty if neither the configuration nor gossip tells.
    id: Text,
    address: Text,
    whereabouts: Whereabouts,
}

pub struct Obstacle {
    /// To follow "has no leader; ".
    pub summary: String,
    pub evidence: Vec<String>,
    pub next: String,
    /// It writes a `peers.json`, where only that brings a leader back.
    pub command: Option<String>,
}

/// Consul's servers are listed with their addresses in the WAN pool, which may never have been those of Raft.
fn raft_address(cx: &Context, member: &Member) -> Option<Text> {
    if !cx.is_consul() {
        return Some(member.address.clone());
    }
    let (_, host) = LanMembers::latest(cx.site, ())?.1.iter().find(|(name, _)| *name == member.name)?;
    Some(endpoint(host.as_ref()?, member.address.rsplit(':').next()?.parse().ok()?).into())
}

fn voters(cx: &Context, can_ask: bool) -> Vec<Voter> {
    let raft = &cx.site.raft;
    let configured = RaftConfiguration::latest(cx.site, ()).map_or(&[][..], |(_, peers)| peers);
    let voter = |address: &Text| {
        let (server, entry) = (raft.server(address), configured.iter().find(|peer| peer.address == *address));
        let id = entry.map(|peer| &peer.id).or(server.health.as_ref().map(|health| &health.id));
        let by_id = raft.members.iter().filter(|member| Some(&member.id) == id).max_by_key(|member| member.is_alive());
        let member = by_id.or(server.member.as_ref());
        let at_address = raft.members.iter().find(|member| member.is_alive() && member.address == *address);
        let elsewhere = by_id.filter(|member| member.is_alive()).and_then(|member| raft_address(cx, member));
        let whereabouts = match (elsewhere.filter(|own| own != address), at_address) {
            (Some(new), _) => Whereabouts::Moved(new),
            (_, Some(other)) if id.is_some_and(|id| !other.id.is_empty() && *id != other.id) => Whereabouts::Replaced,
            _ if server.view.is_some() || (!can_ask && member.is_some_and(Member::is_alive)) => Whereabouts::Present,
            _ if member.is_some_and(Member::has_left) => Whereabouts::Left,
            _ => Whereabouts::Silent,
        };
        entry.map_or(server.is_voter(), |peer| peer.is_voter).then(|| Voter {
            name: member.map_or(server.name.clone(), |member| member.name.clone()),
            id: id.or(member.map(|member| &member.id)).cloned().unwrap_or_default(),
            address: address.clone(),
            whereabouts,
        })
    };
    raft.peers.iter().filter_map(voter).collect()
}

/// `can_ask` says that servers answer this console at their own addresses.
pub fn obstacle(cx: &Context, can_ask: bool) -> Obstacle {
    let (raft, voters) = (&cx.site.raft, voters(cx, can_ask));
    if voters.is_empty() {
        return before_bootstrap(raft);
    }
    let quorum = voters.len() / 2 + 1;
    let those = |is_meant: fn(&Whereabouts) -> bool| voters.iter().filter(move |voter| is_meant(&voter.whereabouts));
    let present = those(|own| *own == Whereabouts::Present).count();
    let absent: Vec<&Voter> = those(|own| matches!(own, Whereabouts::Silent | Whereabouts::Left)).collect();
    let names = listed(voters.iter().map(|voter| &voter.name), 7);
    let mut evidence = vec![format!("a leader needs {quorum} of these {}: {names}", voters.len())];
    evidence.extend(voters.iter().filter_map(|voter| describe(cx, voter)));
    let is_voter = |member: &&Member| voters.iter().any(|own| own.id == member.id || own.address == member.address);
    let newcomers = raft.members.iter().filter(|member| member.is_alive() && !is_voter(member));
    let newcomers = listed(newcomers.map(|member| &member.name), 5);
    evidence.extend(
        (!newcomers.is_empty()).then(|| format!("alive without a vote, which only a leader gives: {newcomers}")),
    );
    let tally =
        format!("{present} of {} voters {}", voters.len(), if can_ask { "answer" } else { "are alive in gossip" });
    if present >= quorum {
        evidence.push("enough voters run, so they cannot reach each other or cannot write their logs".into());
        let next = "Check the Raft port between the servers, their TLS certificates and their disks.".into();
        return Obstacle { summary: tally, evidence, next, command: None };
    }
    let survivors: Vec<&Voter> = those(|own| matches!(own, Whereabouts::Present | Whereabouts::Moved(_))).collect();
    let (file, folder) = (peers_json(&survivors), if cx.is_consul() { "raft" } else { "server/raft" });
    let recovery = format!(
        "stop {}, put the peers.json into {folder}/ of each one's data directory, and start them",
        listed(survivors.iter().map(|voter| &voter.name), 7)
    );
    if present + absent.len() >= quorum || file.is_none() {
        let next = format!(
            "Get {} more of the voters running with their data, at their old addresses. A new server has no vote.",
            quorum - present
        );
        let last_resort = file.map(|file| format!("only if they are gone for good, {recovery}: {file}"));
        evidence.extend(last_resort);
        return Obstacle { summary: tally, evidence, next, command: None };
    }
    let changed =
        listed(those(|own| matches!(own, Whereabouts::Moved(_) | Whereabouts::Replaced)).map(|own| &own.name), 5);
    Obstacle {
        summary: format!("{changed} came back with another address or id, and Raft still has the old"),
        evidence,
        next: format!("Give them their old addresses and data back. Failing that, save a stale snapshot, {recovery}."),
        command: file.map(|file| format!("printf %s {} > peers.json", quoted(&file))),
    }
}

fn describe(cx: &Context, Voter { name, address, whereabouts, .. }: &Voter) -> Option<String> {
    let has_failed = || cx.site.raft.server(address).member.is_some_and(|member| !member.is_alive());
    Some(match whereabouts {
        Whereabouts::Present => return None,
        Whereabouts::Moved(new) => format!("{name} is a voter at {address}, but runs at {new}"),
        Whereabouts::Replaced => {
            format!("the server at {address} has another id than the voter there, and so not its data")
        }
        Whereabouts::Left => format!("{name} ({address}) has left, but is still a voter"),
        Whereabouts::Silent if has_failed() => format!("{name} ({address}) has dropped out of gossip"),
        Whereabouts::Silent => format!("{name} ({address}) does not answer this console"),
    })
}

/// `None` without a survivor, or without the id of one.
fn peers_json(survivors: &[&Voter]) -> Option<String> {
    let entry = |Voter { id, address, whereabouts, .. }: &&Voter| {
        let address = if let Whereabouts::Moved(new) = whereabouts { new } else { address };
        Some(json!({"id": id.clone().non_empty()?, "address": address, "non_voter": false}))
    };
    let entries: Vec<_> = survivors.iter().map(entry).collect::<Option<_>>()?;
    (!entries.is_empty()).then(|| json!(entries).to_string())
}

fn before_bootstrap(raft: &Raft) -> Obstacle {
    let alive: Vec<&Member> = raft.members.iter().filter(|member| member.is_alive()).collect();
    let (summary, next) = match Vec::from_iter(raft.expected_sizes())[..] {
        _ if alive.is_empty() => {
            ("there are no Raft peers".into(), "Check bootstrap_expect and retry_join on the servers.".into())
        }
        [] => {
            ("no server has bootstrap_expect".into(), format!("Set bootstrap_expect = {} on each server.", alive.len()))
        }
        [size] if alive.len() < size => (
            format!("only {} of the {size} servers that bootstrap_expect waits for have joined", alive.len()),
            format!(
                "Start {} more, or check retry_join and the gossip port and key of those that run.",
                size - alive.len()
            ),
        ),
        [_] => (
            "the servers have joined, but have not bootstrapped".into(),
            "Check the RPC port and TLS between them. One that holds an earlier cluster's Raft data also prevents it."
                .into(),
        ),
        _ => ("the servers' bootstrap_expect differs".into(), "Give all servers the same bootstrap_expect.".into()),
    };
    let expects = alive.iter().map(|member| format!("{} has bootstrap_expect = {}", member.name, member.expects));
    let evidence = ["the servers have never formed a cluster".to_owned()].into_iter().chain(expects).collect();
    Obstacle { summary, evidence, next, command: None }
}
