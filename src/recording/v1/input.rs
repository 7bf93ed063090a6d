//! The stored forms of the engine's inputs.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::convert::{Lazy, Stores, stored_enum, stored_struct};
use super::objects::{
    Allocation, Catalog, CheckResult, Deployment, Evaluation, Heartbeat, Job, Key, Leadership, Member, Node, Provider,
    Reach, Registration, ServerHealth, ServerView, SiteId, Spec,
};
use crate::model::{self, Skew, Text, Time};

stored_struct! {
    Input for model::Input { at: Time, news as event: Event }

    #[derive(Default)]
    #[serde(default)]
    Discovery for model::Discovery {
        sites: Vec<Text>, members: Vec<Member>, link: Duration, credentials: Vec<Credential>, namespace: Option<Text>,
        skew: Skew,
    }

    Credential for model::Credential { name: Text, is_token: bool, began: Time, ends: Time }

    Failure for model::Failure { kind: FailureKind, message: Text }

    Mute for model::Mute { finding: Text, until: Time, reason: Text, by: Text }
}

stored_enum! {
    FailureKind for model::FailureKind {
        Unreachable, Interrupted, NoPath, Setup, Denied, NotFound, NoLeader, Throttled, Rejected, Garbled,
    }

    Mode for model::Mode { Streaming, Polling }

    Source for model::Source {
        Leadership, Autopilot, Servers, Changes, Nodes, Jobs, Allocations, Services, Evaluations, Deployments,
    }

    Change for model::Change {
        Node(node: Box<Node>), NodeRemoved(id: Text), Job(spec: Box<Spec>), JobDeregistered(job: Key),
        JobRemoved(job: Key), Allocation(allocation: Box<Allocation>), Evaluation(evaluation: Evaluation),
        Deployment(deployment: Deployment), Registered(entry: Box<Registration>), Deregistered(entry: Box<Registration>),
    }

    Update for model::Update {
        Leadership(leadership: Leadership), Autopilot(servers: Vec<ServerHealth>), Timing(took: Duration),
        #[serde(rename = "Opinions")] ServerViews(views: Vec<ServerView>),
        FailoverTtl(ttl: Duration), Keys(ids: BTreeSet<Text>), Resync, Following(mode: Mode),
        Visibility(outcome: Result<(), Failure>), Nodes(nodes: Listing<Node>), Jobs(jobs: Listing<Job>),
        Allocations(allocations: Listing<Lazy<Allocation, model::Allocation>>),
        Evaluations(evaluations: Listing<Evaluation>), Deployments(deployments: Listing<Deployment>),
        ServiceNames(names: Listing<Key>), Events(index: u64, changes: Vec<Change>), Catalog(catalog: Catalog),
        #[serde(rename = "Answered")] Replied(query: Query, outcome: Result<Box<Reply>, Failure>),
        Failed(source: Source, failure: Failure),
    }

    Query for model::Query {
        Service(service: Key), Job(job: Key), JobAllocations(job: Key), Allocation(id: Text), Node(id: Text),
        JobVersions(job: Key), Probe(node: Text), Heartbeat(node: Text, address: Text), File(id: Text, path: Text),
        Checks(id: Text), Broker,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Listing<S> {
    index: u64,
    rows: Vec<S>,
}

impl<M, S: Stores<M>> Stores<model::Listing<M>> for Listing<S> {
    fn store(model::Listing { index, rows }: model::Listing<M>) -> Self {
        Self { index, rows: Stores::store(rows) }
    }

    fn load(self) -> model::Listing<M> {
        model::Listing { index: self.index, rows: self.rows.load() }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    Discovery { cluster: Text, provider: Provider, outcome: Result<Discovery, Failure> },
    Site(SiteId, Update),
    Focus(Vec<(SiteId, Text)>),
    Acknowledged(Text),
    Mutes(Vec<Mute>),
    Acted { site: SiteId, report: Text, succeeded: bool, repaired: Option<Text> },
}

impl Stores<model::Event> for Event {
    fn store(event: model::Event) -> Self {
        match event {
            model::Event::Discovery { cluster, provider, outcome } => {
                Self::Discovery { cluster, provider: Stores::store(provider), outcome: Stores::store(outcome) }
            }
            model::Event::Site(site, update) => Self::Site(Stores::store(site), Stores::store(update)),
            model::Event::Focus(nodes) => Self::Focus(Stores::store(nodes)),
            model::Event::Acknowledged(finding) => Self::Acknowledged(finding),
            model::Event::Mutes(mutes) => Self::Mutes(Stores::store(mutes)),
            model::Event::Acted { site, report, succeeded, repaired } => {
                Self::Acted { site: Stores::store(site), report, succeeded, repaired }
            }
        }
    }

    fn load(self) -> model::Event {
        match self {
            Self::Discovery { cluster, provider, outcome } => {
                model::Event::Discovery { cluster, provider: provider.load(), outcome: outcome.load() }
            }
            Self::Site(site, update) => model::Event::Site(site.load(), update.load()),
            Self::Focus(nodes) => model::Event::Focus(nodes.load()),
            Self::Acknowledged(finding) => model::Event::Acknowledged(finding),
            Self::Mutes(mutes) => model::Event::Mutes(mutes.load()),
            Self::Acted { site, report, succeeded, repaired } => {
                model::Event::Acted { site: site.load(), report, succeeded, repaired }
            }
        }
    }
}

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

impl Stores<model::Reply> for Reply {
    fn store(reply: model::Reply) -> Self {
        use model::Reply as R;
        match reply {
            R::Service(key, rows) => Self::Service(Stores::store(key), Stores::store(rows)),
            R::Job(key, rows) => Self::Job(Stores::store(key), Stores::store(rows)),
            R::JobAllocations(key, rows) => Self::JobAllocations(Stores::store(key), Stores::store(rows)),
            R::Allocation(id, rows, spec) => Self::Allocation(id, Stores::store(rows), Stores::store(spec)),
            R::Node(id, rows) => Self::Node(id, Stores::store(rows)),
            R::JobVersions(key, specs) => Self::JobVersions(Stores::store(key), Stores::store(specs)),
            R::Probe(id, reach) => Self::Probe(id, Stores::store(reach)),
            R::Heartbeat(id, heartbeat) => Self::Heartbeat(id, Stores::store(heartbeat)),
            R::File(id, path, endpoints) => Self::File(id, path, endpoints),
            R::Checks(id, results) => Self::Checks(id, Stores::store(results)),
            R::Broker { paused } => Self::Broker { paused },
        }
    }

    fn load(self) -> model::Reply {
        use model::Reply as R;
        match self {
            Self::Service(key, rows) => R::Service(key.load(), rows.load()),
            Self::Job(key, rows) => R::Job(key.load(), rows.load()),
            Self::JobAllocations(key, rows) => R::JobAllocations(key.load(), rows.load()),
            Self::Allocation(id, rows, spec) => R::Allocation(id, rows.load(), spec.load()),
            Self::Node(id, rows) => R::Node(id, rows.load()),
            Self::JobVersions(key, specs) => R::JobVersions(key.load(), specs.load()),
            Self::Probe(id, reach) => R::Probe(id, reach.load()),
            Self::Heartbeat(id, heartbeat) => R::Heartbeat(id, heartbeat.load()),
            Self::File(id, path, endpoints) => R::File(id, path, endpoints),
            Self::Checks(id, results) => R::Checks(id, results.load()),
            Self::Broker { paused } => R::Broker { paused },
        }
    }
}
