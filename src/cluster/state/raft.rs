//! A site's servers, and the elections seen among them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Effects, TimelineEntry, Topic};
use crate::cluster::{Leadership, Member, ObjectRef, ServerHealth, ServerView, Severity, Text, Time, seconds};

const ELECTIONS_KEPT: usize = 32;
/// The new leader and its term are read apart: a change of both within this time is one election.
const ONE_ELECTION: Duration = seconds(15);

const SEEN_WITHIN: Duration = seconds(6);

const DEFAULT_FAILOVER_TTL: Duration = seconds(300);

/// The time that a new Nomad leader gives every node to send its first heartbeat.
#[derive(Clone, Copy, Debug)]
pub struct Failover {
    pub began: Time,
    pub ends: Time,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Election {
    /// When we saw it, which is within a poll of when it happened unless we were cut off.
    pub at: Time,
    /// Empty for the first that is known only from its winner's log.
    pub from: Text,
    pub to: Text,
    pub terms: Option<(u64, u64)>,
}

/// Everything that is known of one server.
#[derive(Clone, Debug, Default)]
pub struct Server {
    pub address: Text,
    pub name: Text,
    pub leader: bool,
    /// In the Raft configuration, as opposed to in gossip alone.
    pub peer: bool,
    pub health: Option<ServerHealth>,
    pub member: Option<Member>,
    /// If it answered at its own address.
    pub view: Option<ServerView>,
}

impl Server {
    pub fn is_voter(&self) -> bool {
        self.peer && self.health.as_ref().is_none_or(|health| health.voter)
    }

    pub fn version(&self) -> Option<&Text> {
        self.member.as_ref().map(|member| &member.version).or(self.health.as_ref().map(|health| &health.version))
    }
}

#[derive(Clone, Default)]
pub struct Raft {
    pub leader: Option<Text>,
    pub leaderless_since: Option<Time>,
    pub peers: Vec<Text>,
    pub health: Vec<ServerHealth>,
    pub members: Vec<Member>,
    pub term: Option<u64>,
    /// Oldest first.
    pub elections: Vec<Election>,
    pub server_views: Vec<ServerView>,
    pub(super) last_leader: Option<Text>,
    pub(super) failover_ttl: Option<Duration>,
    peers_since: BTreeMap<Text, Time>,
}

fn is_same(server: &ServerHealth, member: &Member) -> bool {
    !server.id.is_empty() && server.id == member.id
}

impl Raft {
    /// In the order of their addresses. A member and a peer with one id are one server.
    pub fn servers(&self) -> Vec<Server> {
        let is_peer =
            |member: &Member| self.health.iter().any(|own| is_same(own, member) && self.peers.contains(&own.address));
        let gossiped = self.members.iter().filter(|member| !member.has_left() && !is_peer(member));
        let mut addresses: Vec<&Text> = self.peers.iter().chain(gossiped.map(|member| &member.address)).collect();
        addresses.sort();
        addresses.dedup();
        addresses.into_iter().map(|address| self.server(address)).collect()
    }

    pub fn server(&self, address: &Text) -> Server {
        let health = self.health.iter().find(|server| server.address == *address).cloned();
        let has_its_id = |member: &Member| health.as_ref().is_some_and(|own| is_same(own, member));
        let candidates = self.members.iter().filter(|member| has_its_id(member) || member.address == *address);
        let member = candidates.max_by_key(|member| (has_its_id(member), member.is_alive())).cloned();
        let name = member.as_ref().map(|member| &member.name).or(health.as_ref().map(|health| &health.name));
        Server {
            address: address.clone(),
            name: name.filter(|name| !name.is_empty()).unwrap_or(address).clone(),
            leader: self.leader.as_ref() == Some(address),
            peer: self.peers.contains(address),
            health,
            member,
            view: self.server_views.iter().find(|view| view.server == *address).cloned(),
        }
    }

    /// The `bootstrap_expect` of the servers that are alive and have one.
    pub fn expected_sizes(&self) -> BTreeSet<usize> {
        self.members
            .iter()
            .filter(|member| member.is_alive() && member.expects > 0)
            .map(|member| member.expects)
            .collect()
    }

    /// Healthy voters and all voters, by autopilot's last word.
    pub fn voters(&self) -> (usize, usize) {
        let voters: Vec<Server> = self.servers().into_iter().filter(Server::is_voter).collect();
        let healthy = voters.iter().filter(|server| server.health.as_ref().is_some_and(|health| health.healthy));
        (healthy.count(), voters.len())
    }

    /// How many more voters may fail before the quorum is lost.
    pub fn spare_voters(&self) -> usize {
        let (healthy, all) = self.voters();
        healthy.saturating_sub(all / 2 + 1)
    }

    /// How far a server's log is behind the longest.
    pub fn lag(&self, server: &ServerHealth) -> u64 {
        self.health.iter().map(|other| other.last_index).max().unwrap_or(0).saturating_sub(server.last_index)
    }

    /// When we first saw the address among the peers.
    pub fn peer_since(&self, address: &Text) -> Option<Time> {
        self.peers_since.get(address).copied()
    }

    pub fn failover_ttl(&self) -> Duration {
        self.failover_ttl.unwrap_or(DEFAULT_FAILOVER_TTL)
    }

    /// The running one. Autopilot starts anew with each leader, which dates an election that we did not see.
    pub fn failover(&self, now: Time) -> Option<Failover> {
        let reported = || self.health.iter().find(|server| server.leader)?.stable_since;
        let began =
            self.elections.last().map(|election| election.at).or_else(reported).filter(|began| *began <= now)?;
        Some(Failover { began, ends: began + self.failover_ttl() }).filter(|failover| now < failover.ends + seconds(5))
    }

    /// When a server last came or went, as far as we can tell.
    pub fn last_disturbance(&self) -> Option<Time> {
        self.health
            .iter()
            .filter_map(|server| server.stable_since)
            .chain(self.elections.last().map(|election| election.at))
            .max()
    }

    pub(super) fn observe_leadership(&mut self, seen: Leadership, at: Time, effects: &mut Effects) {
        self.peers_since = seen.peers.iter().map(|peer| (peer.clone(), self.peer_since(peer).unwrap_or(at))).collect();
        self.peers = seen.peers;
        self.leader.clone_from(&seen.leader);
        let Some(leader) = seen.leader else {
            if self.leaderless_since.is_none() && self.last_leader.is_some() {
                effects.timeline_entries.push(TimelineEntry::new(
                    at,
                    Topic::Raft,
                    Severity::Warning,
                    "leader lost",
                    None,
                ));
            }
            self.leaderless_since.get_or_insert(at);
            return;
        };
        let was_leaderless = self.leaderless_since.take().is_some();
        match self.last_leader.replace(leader.clone()) {
            Some(old) if old != leader => self.elect(old, leader, None, at, effects),
            // One follower that lost touch for a moment is no election: a new term will tell if it was one.
            _ if was_leaderless => {
                let text = format!("leader is {}", self.server(&leader).name);
                effects.timeline_entries.push(TimelineEntry::new(
                    at,
                    Topic::Raft,
                    Severity::Info,
                    text,
                    Some(ObjectRef::Server(leader)),
                ));
            }
            _ => {}
        }
    }

    pub(super) fn observe_health(&mut self, servers: Vec<ServerHealth>, at: Time, effects: &mut Effects) {
        let leader = servers.iter().find(|server| server.leader && server.term > 0);
        if let Some(leader) = leader {
            // A leader that was frozen answers late, as if it still led.
            if self.leader.as_ref() != Some(&leader.address) {
                return;
            }
            match self.term.replace(leader.term) {
                Some(old) if old < leader.term => self.new_term(&leader.address, (old, leader.term), at, effects),
                _ => {}
            }
        }
        self.health = servers;
    }

    /// A win that a server has logged. The first is no change of leader, since the one before is not known.
    pub(super) fn observe_win(&mut self, server: &Text, at: Time, effects: &mut Effects) {
        self.leaderless_since = None;
        if let Some(old) = self.last_leader.replace(server.clone()) {
            self.elect(old, server.clone(), None, at, effects);
        }
    }

    /// A win from a server's earlier log, unless that election was seen.
    pub fn observe_earlier_win(&mut self, server: &Text, at: Time, effects: &mut Effects) {
        let is_same = |seen: &Election| seen.to == *server && (at - seconds(2)..at + SEEN_WITHIN).contains(&seen.at);
        if self.elections.iter().any(is_same) {
            return;
        }
        self.elect(Text::default(), server.clone(), None, at, effects);
        self.elections.sort_by_key(|election| election.at);
        let winners: Vec<Text> = self.elections.iter().map(|election| election.to.clone()).collect();
        let later = self.elections.iter_mut().skip(1).zip(winners);
        later.filter(|(election, _)| election.terms.is_none()).for_each(|(election, before)| election.from = before);
    }

    fn new_term(&mut self, leader: &Text, terms: (u64, u64), at: Time, effects: &mut Effects) {
        match self.elections.last_mut() {
            Some(last) if last.terms.is_none() || at.since(last.at) < ONE_ELECTION => {
                last.terms = Some((last.terms.unwrap_or(terms).0, terms.1));
            }
            _ => self.elect(leader.clone(), leader.clone(), Some(terms), at, effects),
        }
    }

    fn elect(&mut self, from: Text, to: Text, terms: Option<(u64, u64)>, at: Time, effects: &mut Effects) {
        let election = Election { at, from, to: to.clone(), terms };
        let text = self.describe(&election);
        effects.timeline_entries.push(TimelineEntry::new(
            at,
            Topic::Raft,
            Severity::Warning,
            text,
            Some(ObjectRef::Server(to)),
        ));
        self.elections.push(election);
        self.elections.drain(..self.elections.len().saturating_sub(ELECTIONS_KEPT));
    }

    pub fn describe(&self, election: &Election) -> String {
        let (from, to) = (self.server(&election.from).name, self.server(&election.to).name);
        match &election.from {
            old if old.is_empty() => format!("leader {to} elected"),
            old if *old == election.to => format!("leader {to} re-elected"),
            _ => format!("leader {from} → {to}"),
        }
    }
}
