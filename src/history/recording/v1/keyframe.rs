//! The stored form of an engine's whole state, with which a file begins.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::convert::{Stores, stored_struct};
use super::diagnosis::{Diagnosis, Severity};
use super::input::Input;
use super::objects::{Heartbeat, Provider, Reach, Registration, SiteId};
use super::past::Past;
use crate::cluster::{self, Text, Time};
use crate::{client, engine};

stored_struct! {
    Setup for engine::Setup {
        clusters: Vec<(Text, Vec<Provider>)>, tunings: BTreeMap<String, Tuning>, so_far as inputs: Inputs,
        #[serde(default)] findings: Vec<Progress>,
        #[serde(default)] histories: Vec<(SiteId, History)>,
        #[serde(default)] began: Option<Time>,
        #[serde(default)] past: Past,
    }

    #[derive(Default)]
    #[serde(default)]
    Tuning for cluster::Tuning {
        switched_off: bool, grace: Option<Duration>, severity: Option<Severity>, exclude_jobs: Vec<Text>,
        exclude_namespaces: Vec<Text>, exclude_services: Vec<Text>,
    }

    Progress for engine::tracker::Progress {
        finding: Text, since: Time, watched_since: Time, confirmed: bool, acknowledged: bool,
        #[serde(default)] worst: Severity,
        latched: Option<(Text, SiteId, Diagnosis)>,
    }

    #[derive(Default)]
    #[serde(default)]
    History for cluster::SiteHistory {
        elections: Vec<Election>, last_leader: Option<Text>, leaderless_since: Option<Time>, latency: Latency,
        renamings: Vec<(Text, Vec<Renaming>)>, pulses as heartbeats: Vec<(Text, Heartbeats)>,
        registry_changes: Vec<(Time, Registration)>,
    }

    Election for cluster::Election { at: Time, from: Text, to: Text, terms: Option<(u64, u64)> }

    #[derive(Default)]
    Latency for cluster::Latency { recent: VecDeque<Duration>, baseline: Option<Duration> }

    Heartbeats for cluster::Heartbeats {
        probe: Option<(Time, Reach)>, last_reached: Option<Time>, pathless_since: Option<Time>,
        heartbeat: Option<(Time, Heartbeat)>,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Inputs(Vec<Input>);

impl Stores<Vec<client::input::Input>> for Inputs {
    fn store(inputs: Vec<client::input::Input>) -> Self {
        Self(inputs.into_iter().filter_map(Input::store).collect())
    }

    fn load(self) -> Vec<client::input::Input> {
        self.0.into_iter().filter_map(Input::load).collect()
    }
}

type Renaming = (Time, Text, Text);
