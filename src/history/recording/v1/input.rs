//! The stored forms of the engine's inputs.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::convert::{Lazy, Stores, stored_enum, stored_struct};
use super::diagnosis::Mute;
use super::objects::{
    Allocation, Catalog, Deployment, Evaluation, Failure, Job, Key, Leadership, Listing, Member, Node, Provider,
    Registration, ServerHealth, ServerView, SiteId, Spec,
};
use super::replies::{self, Query, Reply};
use crate::client::input;
use crate::cluster::{self, Skew, Text, Time};

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    Discovery for cluster::Discovery {
        sites: Vec<Text>, members: Vec<Member>, link: Duration, credentials: Vec<Credential>, namespace: Option<Text>,
        skew: Skew, no_consul: bool,
    }

    Credential for cluster::Credential { name: Text, is_token: bool, began: Time, ends: Time }
}

stored_enum! {
    Mode for cluster::Mode { Streaming, Polling }

    Source for cluster::Source {
        Leadership, Autopilot, Servers, Changes, Nodes, Jobs, Allocations, Services, Evaluations, Deployments,
    }

    Change for cluster::Change {
        Node(node: Box<Node>), NodeRemoved(id: Text), Job(spec: Box<Spec>), JobDeregistered(job: Key),
        JobRemoved(job: Key), Allocation(allocation: Box<Allocation>), Evaluation(evaluation: Box<Evaluation>),
        Deployment(deployment: Box<Deployment>), Registered(entry: Box<Registration>), Deregistered(entry: Box<Registration>),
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

#[derive(Serialize, Deserialize)]
pub struct Input {
    at: Time,
    news: Event,
}

impl Input {
    pub fn store(input::Input { at, event }: input::Input) -> Option<Self> {
        let news = match event {
            input::Event::Discovery { cluster, provider, outcome } => {
                Event::Discovery { cluster, provider: Stores::store(provider), outcome: Stores::store(outcome) }
            }
            input::Event::Site(site, update) => Event::Site(Stores::store(site), Update::store(update)),
            input::Event::Reply(site, reply) => {
                let update = match reply.to_json() {
                    Some((query, stored)) => {
                        Update::Read(query.into(), stored, Stores::store(reply.failure().cloned()))
                    }
                    None => {
                        replies::store(*reply).map(|(query, outcome)| Update::Answered(query, outcome.map(Box::new)))?
                    }
                };
                Event::Site(Stores::store(site), update)
            }
            input::Event::Logged(..) | input::Event::AskedAbout(_) | input::Event::Earlier(_) => return None,
            input::Event::Focus(nodes) => Event::Focus(Stores::store(nodes)),
            input::Event::Acknowledged(finding) => Event::Acknowledged(finding),
            input::Event::Mutes(mutes) => Event::Mutes(Stores::store(mutes)),
            input::Event::Acted { site, report, succeeded, repaired } => {
                Event::Acted { site: Stores::store(site), report, succeeded, repaired }
            }
        };
        Some(Self { at, news })
    }

    pub fn load(self) -> Option<input::Input> {
        let event = match self.news {
            Event::Discovery { cluster, provider, outcome } => {
                input::Event::Discovery { cluster, provider: provider.load(), outcome: outcome.load() }
            }
            Event::Site(site, update) => update.load(site.load())?,
            Event::Focus(nodes) => input::Event::Focus(nodes.load()),
            Event::Acknowledged(finding) => input::Event::Acknowledged(finding),
            Event::Mutes(mutes) => input::Event::Mutes(mutes.load()),
            Event::Acted { site, report, succeeded, repaired } => {
                input::Event::Acted { site: site.load(), report, succeeded, repaired }
            }
        };
        Some(input::Input { at: self.at, event })
    }
}

/// The listed variants have the model's names. Replies are stored among them.
macro_rules! stored_update {
    ($($(#[$attribute:meta])* $variant:ident $(($($value:ident: $type:ty),*))?,)*) => {
        #[derive(Serialize, Deserialize)]
        pub enum Update {
            $($(#[$attribute])* $variant $(($($type),*))?,)*
            Answered(Query, Result<Box<Reply>, Failure>),
            /// The name of a query that `Query` lacks, and what its resource stores.
            Read(Text, serde_json::Value, Option<Failure>),
        }

        impl Update {
            fn store(update: cluster::Update) -> Self {
                match update {
                    $(cluster::Update::$variant $(($($value),*))? => Self::$variant $(($(Stores::store($value)),*))?,)*
                }
            }

            fn load(self, site: cluster::SiteId) -> Option<input::Event> {
                let reply = match self {
                    $(Self::$variant $(($($value),*))? => {
                        return Some(input::Event::Site(site, cluster::Update::$variant $(($($value.load()),*))?));
                    })*
                    Self::Answered(query, outcome) => replies::load(query, outcome.map(|answer| *answer)),
                    Self::Read(query, stored, failure) => replies::load_named(&query, stored, failure.load())?,
                };
                Some(input::Event::Reply(site, Box::new(reply)))
            }
        }
    };
}

stored_update! {
    Leadership(leadership: Leadership),
    Autopilot(servers: Vec<ServerHealth>),
    Timing(took: Duration),
    #[serde(rename = "Opinions")] ServerViews(views: Vec<ServerView>),
    FailoverTtl(ttl: Duration),
    Keys(ids: BTreeSet<Text>),
    Resync,
    Following(mode: Mode),
    Visibility(outcome: Result<(), Failure>),
    Nodes(nodes: Listing<Node>),
    Jobs(jobs: Listing<Job>),
    Allocations(allocations: Listing<Lazy<Allocation, cluster::Allocation>>),
    Evaluations(evaluations: Listing<Evaluation>),
    Deployments(deployments: Listing<Deployment>),
    ServiceNames(names: Listing<Key>),
    Events(index: u64, changes: Vec<Change>),
    Catalog(catalog: Catalog),
    Failed(source: Source, failure: Failure),
}
