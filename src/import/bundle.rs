//! Turns a `nomad operator debug` bundle into a recording. What it lacks is recorded as a failed read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::limit::LARGEST_INPUT;
use crate::api::nomad::captured;
use crate::engine::{Engine, Event, Input, Setup};
use crate::model::{
    Discovery, Failure, FailureKind, Leadership, Mode, Provider, Query, SiteId, Source, Text, Time, Tunings, Update,
    parse_span, seconds,
};
use crate::recording::entry::Entry;
use crate::recording::{Recording, format};
use crate::resources::Reply;

const CLUSTER: &str = "bundle";
/// The engine takes a longer pause for a sleep.
const STEP: Duration = seconds(2);
const LONGEST_SPAN: Duration = seconds(6 * 3600);

#[derive(Default)]
pub struct Bundle {
    /// By path from the bundle's top.
    files: BTreeMap<String, Vec<u8>>,
    size: u64,
    began: Option<Time>,
    /// Two files that every interval needs.
    agent: Value,
    flags: Value,
}

fn lacking(what: &str) -> Failure {
    Failure::new(FailureKind::Denied, format!("{what} not in the bundle"))
}

/// From `nomad-debug-2026-01-05-170000Z`.
fn time_in(path: &Path) -> Option<Time> {
    let stamp = path.to_str()?.rsplit("nomad-debug-").next()?.get(..17)?;
    Time::parse(&format!("{}Z", jiff::civil::DateTime::strptime("%Y-%m-%d-%H%M%S", stamp).ok()?))
}

impl Bundle {
    /// Returns whether the file is one of a bundle's lists.
    pub fn add(&mut self, path: &Path, written: Time, content: &mut dyn Read) -> io::Result<bool> {
        let Some(place) = place_of(path) else { return Ok(false) };
        let mut bytes = Vec::new();
        self.size += content.take(LARGEST_INPUT / 2 + 1 - self.size).read_to_end(&mut bytes)? as u64;
        if self.size > LARGEST_INPUT / 2 {
            return Err(io::Error::other("the bundle's lists are past the limit of 2 GiB"));
        }
        if place == "cluster/agent-self.json" {
            self.began = time_in(&std::path::absolute(path)?).or(Some(written));
        }
        self.files.insert(place, bytes);
        Ok(true)
    }

    fn value(&self, place: &str) -> Value {
        self.files.get(place).and_then(|bytes| serde_json::from_slice(bytes).ok()).unwrap_or_default()
    }

    /// `None` if the files were no bundle.
    pub fn play(mut self, tunings: &Tunings) -> io::Result<Option<Recording>> {
        let Some(began) = self.began else { return Ok(None) };
        (self.agent, self.flags) = (self.value("cluster/agent-self.json"), self.value("cluster/cli-flags.json"));
        let Self { agent, flags, .. } = &self;
        let flag = |name: &str| flags["Actual"][name]["Value"].as_str();
        let region = Text::new(flag("region").or(agent["config"]["Region"].as_str()).unwrap_or("global"));
        let every = flag("interval").and_then(parse_span).unwrap_or(seconds(30)).clamp(STEP, LONGEST_SPAN / 10);
        let mut recording =
            BundleRecording::new(SiteId { cluster: CLUSTER.into(), provider: Provider::Nomad, name: region }, tunings)?;
        self.discover(&mut recording, began);

        let intervals: BTreeSet<&str> =
            self.files.keys().filter_map(|place| place.strip_prefix("interval/")?.split('/').next()).collect();
        let first = intervals.first().copied().unwrap_or_default();
        // The agent says how long it has been without a leader, which dates an outage that began before the capture.
        let unled = agent["stats"]["raft"]["last_contact"]
            .as_str()
            .and_then(parse_span)
            .filter(|_| agent["stats"]["nomad"]["leader_addr"] == "");
        recording.now = began - unled.unwrap_or_default().min(LONGEST_SPAN);
        recording.steady = vec![self.leadership(first, &recording.site.name)];
        recording.run_until(began)?;
        for (index, changes) in
            self.files.get("cluster/eventstream.json").into_iter().flat_map(|bytes| captured::events(bytes))
        {
            recording.tell(Update::Events(index, changes));
        }
        for (number, interval) in (0..).zip(intervals.iter().copied().chain(intervals.is_empty().then_some(""))) {
            recording.run_until(began + every.saturating_mul(number))?;
            self.capture(interval, &mut recording);
            recording.step()?;
        }
        (0..3).try_for_each(|_| recording.step())?;
        Ok(Some(Recording::over(vec![Arc::new(recording.file)])))
    }

    fn discover(&self, recording: &mut BundleRecording, at: Time) {
        let mut sites: Vec<Text> = serde_json::from_value(self.value("cluster/regions.json")).unwrap_or_default();
        let members = captured::members(self.value("cluster/members.json"));
        sites.retain(|name| *name != recording.site.name);
        let outcome = Ok(Discovery {
            sites: sites.iter().chain([&recording.site.name]).cloned().collect(),
            members,
            ..Discovery::default()
        });
        recording
            .add(Input { at, event: Event::Discovery { cluster: CLUSTER.into(), provider: Provider::Nomad, outcome } });
        for name in sites {
            let update = Update::Failed(Source::Leadership, lacking("this region is"));
            recording.add(Input { at, event: Event::Site(SiteId { name, ..recording.site.clone() }, update) });
        }
    }

    fn leadership(&self, interval: &str, region: &Text) -> Update {
        let raft = self.value(&format!("interval/{interval}/operator-raft.json"));
        let address = |server: &Value| Text::new(server["Address"].as_str().unwrap_or_default());
        match (raft["Servers"].as_array(), self.agent["stats"]["nomad"]["leader_addr"].as_str()) {
            (Some(servers), _) => {
                let peers: BTreeSet<Text> = servers.iter().map(address).collect();
                Update::Leadership(Leadership {
                    leader: servers.iter().find(|server| server["Leader"] == true).map(address),
                    peers: peers.into_iter().collect(),
                })
            }
            (None, Some(leader)) => {
                let leader = if raft["Error"].as_str().is_some_and(|error| error.contains("No cluster leader")) {
                    ""
                } else {
                    leader
                };
                let members = captured::members(self.value("cluster/members.json"));
                let peers = members.iter().filter(|member| member.site == *region && !member.has_left());
                Update::Leadership(Leadership {
                    leader: Text::new(leader).non_empty(),
                    peers: peers.map(|member| member.address.clone()).collect(),
                })
            }
            (None, None) => Update::Failed(Source::Leadership, lacking("the leader is")),
        }
    }

    fn capture(&self, interval: &str, recording: &mut BundleRecording) {
        let place = |name: &str| format!("interval/{interval}/{name}.json");
        let health = captured::health(self.value(&place("operator-autopilot-health")), &recording.site.name);
        recording.steady = vec![
            self.leadership(interval, &recording.site.name),
            health.map_or_else(
                || Update::Failed(Source::Autopilot, lacking("the servers' health is")),
                Update::Autopilot,
            ),
            Update::Following(Mode::Streaming),
        ];
        recording.tell(Update::Failed(Source::Servers, lacking("each server's own view is")));
        let namespace = self.flags["Actual"]["namespace"]["Value"].as_str().unwrap_or("default");
        let others = format!("unless it was captured with -namespace='*', namespaces other than {namespace} are");
        recording.tell(Update::Visibility(if namespace == "*" { Ok(()) } else { Err(lacking(&others)) }));
        for source in Source::TABLES {
            let table = self.files.get(&place(source.label())).and_then(|bytes| captured::table(source, bytes));
            recording
                .tell(table.unwrap_or_else(|| Update::Failed(source, lacking(&format!("the {} are", source.label())))));
        }
        if let Some(paused) = self.value(&place("operator-scheduler"))["SchedulerConfig"]["PauseEvalBroker"].as_bool() {
            recording.reply(Reply::Broker((), Ok(paused)));
        }
    }
}

/// The path from the bundle's top, for the files that are read.
fn place_of(path: &Path) -> Option<String> {
    let parts: Vec<&str> = path.iter().map(|part| part.to_str().unwrap_or_default()).collect();
    match parts[..] {
        _ if path.extension().is_none_or(|extension| extension != "json") => None,
        [.., "cluster", name] => Some(format!("cluster/{name}")),
        [.., "interval", number, name] if !name.starts_with("metrics") => Some(format!("interval/{number}/{name}")),

        _ => None,
    }
}

/// The recording being made, with an engine that says which single reads it would have asked for.
struct BundleRecording {
    site: SiteId,
    engine: Engine,
    now: Time,
    /// What the polls would say at every step.
    steady: Vec<Update>,
    entries: Vec<Entry>,
    file: File,
}

impl BundleRecording {
    fn new(site: SiteId, tunings: &Tunings) -> io::Result<Self> {
        let setup = Setup {
            clusters: vec![(site.cluster.clone(), vec![Provider::Nomad])],
            tunings: tunings.clone(),
            ..Setup::default()
        };
        let (engine, entries) = (Engine::from_setup(setup.clone()), vec![Entry::Keyframe { setup, seamless: false }]);
        Ok(Self { site, engine, now: Time::default(), steady: Vec::new(), entries, file: tempfile::tempfile()? })
    }

    fn add(&mut self, input: Input) {
        self.engine.apply(input.clone());
        self.entries.push(Entry::Input(input));
    }

    fn tell(&mut self, update: Update) {
        self.add(Input { at: self.now, event: Event::Site(self.site.clone(), update) });
    }

    fn reply(&mut self, reply: Reply) {
        self.add(Input { at: self.now, event: Event::Reply(self.site.clone(), Box::new(reply)) });
    }

    fn step(&mut self) -> io::Result<()> {
        self.steady.clone().into_iter().for_each(|update| self.tell(update));
        self.engine.step(self.now);
        self.entries.push(Entry::Step(self.now));
        self.file.write_all(&format::encode(std::mem::take(&mut self.entries), self.now)?)?;
        let observation = self.engine.observation();
        let is_new =
            |query: &&Query| observation.site(&self.site).is_some_and(|(_, site)| !site.reads.contains_key(*query));
        let queries = self
            .engine
            .pending_queries()
            .get(&self.site)
            .into_iter()
            .flat_map(|queries| queries.iter().map(|(_, query)| query));
        for query in queries.filter(is_new).cloned().collect::<Vec<_>>() {
            self.reply(Reply::failed(query, lacking("single reads and probes are")));
        }
        Ok(())
    }

    fn run_until(&mut self, end: Time) -> io::Result<()> {
        while self.now < end {
            self.step()?;
            self.now = end.min(self.now + STEP);
        }
        Ok(())
    }
}
