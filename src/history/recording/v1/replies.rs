//! The stored forms of the queries that format 1 was released with, and of their replies.

use serde_json::{Value, json};
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::convert::Stores;
use super::objects::{Allocation, CheckResult, Failure, Heartbeat, Key, Listing, Node, Reach, Registration, Spec};
use crate::client::resources::Reply as Outcome;
use crate::cluster::{self, Text};

#[derive(Serialize, Deserialize)]
pub enum Query {
    Service(Key),
    Job(Key),
    JobAllocations(Key),
    Allocation(Text),
    Node(Text),
    JobVersions(Key),
    Probe(Text),
    Heartbeat(Text, Text),
    File(Text, Text),
    Checks(Text),
    Broker,
}

/// Each repeats its query's key.
#[derive(Serialize, Deserialize)]
pub enum Reply {
    Service(Key, Listing<Registration>),
    Job(Key, Listing<Spec>),
    JobAllocations(Key, Listing<Allocation>),
    Allocation(Text, Listing<Allocation>, Option<Box<Spec>>),
    Node(Text, Listing<Node>),
    JobVersions(Key, Vec<Spec>),
    Probe(Text, Reach),
    Heartbeat(Text, Heartbeat),
    File(Text, Text, BTreeSet<Text>),
    Checks(Text, Vec<CheckResult>),
    Broker { paused: bool },
}

/// `None` for a resource that is not among these.
#[allow(unreachable_patterns, clippy::match_wildcard_for_single_variants, reason = "the list of resources may grow")]
pub fn store(reply: Outcome) -> Option<(Query, Result<Reply, Failure>)> {
    fn stored<M, S: Stores<M>>(model: M) -> S {
        S::store(model)
    }
    let (query, outcome) = match reply {
        Outcome::Service(key, outcome) => {
            (Query::Service(stored(key.clone())), outcome.map(|rows| Reply::Service(stored(key), stored(rows))))
        }
        Outcome::Job(key, outcome) => {
            (Query::Job(stored(key.clone())), outcome.map(|rows| Reply::Job(stored(key), stored(rows))))
        }
        Outcome::JobAllocations(key, outcome) => (
            Query::JobAllocations(stored(key.clone())),
            outcome.map(|rows| Reply::JobAllocations(stored(key), stored(rows))),
        ),
        Outcome::Allocation(id, outcome) => (
            Query::Allocation(id.clone()),
            outcome.map(|(rows, spec)| Reply::Allocation(id, stored(rows), stored(spec))),
        ),
        Outcome::Node(id, outcome) => (Query::Node(id.clone()), outcome.map(|rows| Reply::Node(id, stored(rows)))),
        Outcome::JobVersions(key, outcome) => (
            Query::JobVersions(stored(key.clone())),
            outcome.map(|specs| Reply::JobVersions(stored(key), stored(specs))),
        ),
        Outcome::Probe(id, outcome) => (Query::Probe(id.clone()), outcome.map(|reach| Reply::Probe(id, stored(reach)))),
        Outcome::Heartbeat((id, address), outcome) => {
            (Query::Heartbeat(id.clone(), address), outcome.map(|heartbeat| Reply::Heartbeat(id, stored(heartbeat))))
        }
        Outcome::File((id, path), outcome) => {
            (Query::File(id.clone(), path.clone()), outcome.map(|endpoints| Reply::File(id, path, endpoints)))
        }
        Outcome::Checks(id, outcome) => {
            (Query::Checks(id.clone()), outcome.map(|results| Reply::Checks(id, stored(results))))
        }
        Outcome::Broker((), outcome) => (Query::Broker, outcome.map(|paused| Reply::Broker { paused })),
        _ => return None,
    };
    Some((query, outcome.map_err(Failure::store)))
}

pub fn load(query: Query, outcome: Result<Reply, Failure>) -> Outcome {
    match outcome {
        Ok(Reply::Service(key, rows)) => Outcome::Service(key.load(), Ok(rows.load())),
        Ok(Reply::Job(key, rows)) => Outcome::Job(key.load(), Ok(rows.load())),
        Ok(Reply::JobAllocations(key, rows)) => Outcome::JobAllocations(key.load(), Ok(rows.load())),
        Ok(Reply::Allocation(id, rows, spec)) => Outcome::Allocation(id, Ok((rows, spec).load())),
        Ok(Reply::Node(id, rows)) => Outcome::Node(id, Ok(rows.load())),
        Ok(Reply::JobVersions(key, specs)) => Outcome::JobVersions(key.load(), Ok(specs.load())),
        Ok(Reply::Probe(id, reach)) => Outcome::Probe(id, Ok(reach.load())),
        Ok(Reply::Heartbeat(id, heartbeat)) => {
            let address = if let Query::Heartbeat(_, address) = query { address } else { Text::default() };
            Outcome::Heartbeat((id, address), Ok(heartbeat.load()))
        }
        Ok(Reply::File(id, path, endpoints)) => Outcome::File((id, path), Ok(endpoints)),
        Ok(Reply::Checks(id, results)) => Outcome::Checks(id, Ok(results.load())),
        Ok(Reply::Broker { paused }) => Outcome::Broker((), Ok(paused)),
        Err(failure) => Outcome::failed(query.load(), failure.load()),
    }
}

impl Query {
    fn load(self) -> cluster::Query {
        match self {
            Self::Service(key) => cluster::Query::Service(key.load()),
            Self::Job(key) => cluster::Query::Job(key.load()),
            Self::JobAllocations(key) => cluster::Query::JobAllocations(key.load()),
            Self::Allocation(id) => cluster::Query::Allocation(id),
            Self::Node(id) => cluster::Query::Node(id),
            Self::JobVersions(key) => cluster::Query::JobVersions(key.load()),
            Self::Probe(id) => cluster::Query::Probe(id),
            Self::Heartbeat(id, address) => cluster::Query::Heartbeat(id, address),
            Self::File(id, path) => cluster::Query::File(id, path),
            Self::Checks(id) => cluster::Query::Checks(id),
            Self::Broker => cluster::Query::Broker,
        }
    }
}

/// A reply that its resource has stored.
pub fn load_named(query: &str, mut stored: Value, failure: Option<cluster::Failure>) -> Option<Outcome> {
    // Format 2 has samples of an agent's log, each a list of patterns.
    if matches!(query, "ShortLogSample" | "LongLogSample") {
        let stored = json!([stored.get_mut(0)?.take(), {"patterns": stored.get_mut(1)?.take()}]);
        return Outcome::from_json("AgentLog", stored, failure);
    }
    Outcome::from_json(query, stored, failure)
}
