//! One file a resource: how it is fetched and how it changes a site. `cluster/query.rs` lists them.

pub mod acl_objects;
pub mod agent_log;
pub mod allocation;
pub mod allocation_usage;
pub mod broker;
pub mod certificate;
pub mod check_output;
pub mod checks;
pub mod consul_agent;
pub mod consul_check_output;
pub mod csi_volume;
#[cfg(test)]
pub mod example;
pub mod file;
pub mod file_time;
pub mod heartbeat;
pub mod host_stats;
pub mod intention_check;
pub mod intentions;
pub mod job;
pub mod job_allocations;
pub mod job_versions;
pub mod key_exists;
pub mod key_index;
pub mod key_names;
pub mod lan_members;
pub mod log_end;
pub mod metrics;
pub mod node;
pub mod node_check_output;
pub mod own_state;
pub mod past_log;
mod prelude;
pub mod probe;
pub mod raft_configuration;
pub mod replication;
mod resource;
pub mod scaling_events;
pub mod service;
pub mod variables;
pub mod volumes;

use serde_json::Value;

pub use self::resource::{Keyed, Resource};
use crate::client::api::consul::Datacenter;
use crate::client::api::nomad::Region;
use crate::client::api::{Result, SiteApi};
use crate::cluster::{
    Cluster, Effects, Failure, Priority, Query, Read, Scope, Site, SiteId, Skew, Time, TimelineEntry, with_resources,
};

macro_rules! api {
    () => {
        Region
    };
    ($api:ident) => {
        $api
    };
}

macro_rules! declare_resources {
    ($($(#[$attribute:meta])* $variant:ident $(($($field:ident: $type:ident),*))? in $module:ident::$resource:ident $(from $api:ident)?,)*) => {
        $(
            $(#[$attribute])*
            #[allow(unused_parens, reason = "a key of one field is that field")]
            impl Keyed for $module::$resource {
                type Key = ($($(crate::cluster::$type),*)?);
                type Api = api!($($api)?);

                fn query(($($($field),*)?): Self::Key) -> Query {
                    Query::$variant $(($($field),*))?
                }

                fn key(query: &Query) -> Option<Self::Key> {
                    let Query::$variant $(($($field),*))? = query else { return None };
                    Some(($($($field.clone()),*)?))
                }
            }
        )*

        /// A query's key with its outcome.
        #[derive(Clone, Debug)]
        pub enum Reply {
            $(
                $(#[$attribute])*
                $variant(<$module::$resource as Keyed>::Key, Result<<$module::$resource as Resource>::Reply>),
            )*
        }

        impl Query {
            pub fn urgent_priority(&self) -> Priority {
                match self {
                    $($(#[$attribute])* Self::$variant { .. } => $module::$resource::URGENT_PRIORITY,)*
                }
            }

            pub async fn fetch(self, site: &SiteApi) -> Reply {
                match self {
                    $($(#[$attribute])* Self::$variant $(($($field),*))? => {
                        let key = ($($($field),*)?);
                        let outcome = $module::$resource::fetch(&site.into(), &key).await;
                        Reply::$variant(key, outcome)
                    })*
                }
            }
        }

        impl Reply {
            pub fn failed(query: Query, failure: Failure) -> Self {
                match query {
                    $($(#[$attribute])* Query::$variant $(($($field),*))? => Self::$variant(($($($field),*)?), Err(failure)),)*
                }
            }

            /// Whether an investigation may be waiting for it.
            pub fn is_evidence(&self) -> bool {
                matches!(self, Self::JobVersions(..) | Self::AgentLog(..))
                    || match self {
                        $($(#[$attribute])* Self::$variant(..) => $module::$resource::URGENT_PRIORITY == Priority::Evidence,)*
                    }
            }

            pub fn failure(&self) -> Option<&Failure> {
                match self {
                    $($(#[$attribute])* Self::$variant(_, outcome) => outcome.as_ref().err(),)*
                }
            }

            /// Returns the entries that belong on the timeline.
            pub fn apply(self, cluster: &mut Cluster, site: &SiteId, at: Time) -> Vec<TimelineEntry> {
                let skew = cluster.skew(site.provider);
                cluster.change_site(site, at, |site, effects| match self {
                    $($(#[$attribute])* Self::$variant(key, outcome) => {
                        apply::<$module::$resource>(site, key, outcome, skew, at, effects);
                    })*
                })
            }

            pub fn all_held(site: &Site) -> Vec<Self> {
                let mut all = Vec::new();
                $(
                    $(#[$attribute])*
                    all.extend($module::$resource::held(site).into_iter().map(|(key, reply)| Self::$variant(key, Ok(reply))));
                )*
                all
            }

            /// With the name of its query.
            pub fn to_json(&self) -> Option<(&'static str, Value)> {
                match self {
                    $($(#[$attribute])* Self::$variant(key, outcome) => {
                        let codec = $module::$resource::CODEC.filter(|_| !$module::$resource::HOLDS_QUOTES)?;
                        Some((stringify!($variant), (codec.encode)(key, outcome.as_ref().ok())?))
                    })*
                }
            }

            pub fn from_json(name: &str, stored: Value, failure: Option<Failure>) -> Option<Self> {
                match name {
                    $($(#[$attribute])* stringify!($variant) => {
                        ($module::$resource::CODEC?.decode)(stored, failure).map(|(key, outcome)| Self::$variant(key, outcome))
                    })*
                    _ => None,
                }
            }
        }
    };
}

with_resources!(declare_resources);

fn apply<R: Resource>(
    site: &mut Site,
    key: R::Key,
    outcome: Result<R::Reply>,
    skew: Skew,
    at: Time,
    effects: &mut Effects,
) {
    let (query, failure) = (R::query(key.clone()), outcome.as_ref().err().cloned());
    effects.scopes.insert(Scope::Site);
    R::affects(site, &key, effects);
    effects.nodes |= failure.is_some() || R::URGENT_PRIORITY == Priority::Evidence;
    match outcome {
        Ok(mut reply) => {
            if !skew.is_zero() {
                R::shift(&mut reply, skew.reversed());
            }
            R::apply(site, key, reply, at, effects);
        }
        Err(_) => R::apply_failure(site, key, effects),
    }
    site.reads.insert(query, Read { at, failure });
}
