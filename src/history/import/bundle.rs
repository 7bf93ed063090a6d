//! Turns a `nomad operator debug` bundle into a capture: each of its files is the answer to a request.

use serde_json::json;

use crate::client::api::Result;
use crate::client::api::captured::{Answer, HttpReply, Stream};
use crate::config::Address;
use crate::history::capture::{Capture, CapturedApi, Origin};
use crate::history::import::limit::LARGEST_INPUT;
use crate::history::prelude::*;

const LONGEST_SPAN: Duration = seconds(6 * 3600);
/// For the console to list every table, and to judge what it has read.
const READING_TIME: Duration = seconds(3);
/// The files of an interval that are one object, with their endpoints.
const OBJECTS: [(&str, &str); 3] = [
    ("operator-autopilot-health", "operator/autopilot/health"),
    ("operator-raft", "operator/raft/configuration"),
    ("operator-scheduler", "operator/scheduler/configuration"),
];
const LISTS: [&str; 5] = ["nodes", "jobs", "allocations", "deployments", "evaluations"];

#[derive(Default)]
pub struct Bundle {
    /// By path from the bundle's top.
    files: BTreeMap<String, Bytes>,
    size: u64,
    began: Option<Time>,
}

fn lacking(what: &str) -> Failure {
    Failure::new(FailureKind::NotCaptured, format!("{what} not in the bundle"))
}

/// From `nomad-debug-2026-01-05-170000Z`.
fn time_in(path: &Path) -> Option<Time> {
    let stamp = path.to_str()?.rsplit("nomad-debug-").next()?.get(..17)?;
    Time::parse(&format!("{}Z", jiff::civil::DateTime::strptime("%Y-%m-%d-%H%M%S", stamp).ok()?))
}

/// Newer releases write one object a line, and older ones a list.
fn as_list(bytes: &Bytes) -> Option<Bytes> {
    if let [b'[', ..] | b"null" = bytes.trim_ascii() {
        return Some(bytes.clone());
    }
    let rows = serde_json::Deserializer::from_slice(bytes).into_iter::<&RawValue>();
    serde_json::to_vec(&rows.collect::<serde_json::Result<Vec<_>>>().ok()?).ok().map(Bytes::from)
}

/// Collects the answers of one point in time.
struct Moment<'a> {
    answers: &'a mut Answers,
    region: &'a str,
    at: Duration,
    /// A bundle keeps none. It outranks every event, and grows with each interval.
    index: u64,
}

impl Moment<'_> {
    fn add(&mut self, path: &str, query: &[(&str, &str)], body: Result<Body>) {
        let query = query.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned()));
        let headers = BTreeMap::from([("x-nomad-index".to_owned(), self.index.to_string())]);
        let outcome = body.map(|body| HttpReply { status: 200, headers, body });
        self.answers.add(
            Question::new(format!("/v1/{path}"), None, query),
            Answer { at: self.at, took: Duration::ZERO, outcome },
        );
    }

    fn add_in_region(&mut self, path: &str, query: &[(&str, &str)], body: Result<Body>) {
        self.add(path, &[query, &[("region", self.region)]].concat(), body);
    }
}

fn whole(value: &Value) -> Body {
    Body::Whole(value.to_string().into())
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
        self.files.insert(place, bytes.into());
        Ok(true)
    }

    fn value(&self, place: &str) -> Value {
        self.files.get(place).and_then(|bytes| serde_json::from_slice(bytes).ok()).unwrap_or_default()
    }

    /// A call that failed is stored as an object with `Error`.
    fn answer(&self, place: &str) -> Option<&Bytes> {
        self.files.get(place).filter(|bytes| !bytes.trim_ascii().starts_with(b"{\"Error\""))
    }

    /// `None` if the files were no bundle.
    pub fn into_capture(self) -> io::Result<Option<Capture>> {
        let Some(began) = self.began else { return Ok(None) };
        let (agent, flags) = (self.value("cluster/agent-self.json"), self.value("cluster/cli-flags.json"));
        let flag = |name: &str| flags["Actual"][name]["Value"].as_str();
        let region = flag("region").or(agent["config"]["Region"].as_str()).unwrap_or("global");
        let every = flag("interval").and_then(parse_span).unwrap_or(seconds(30)).clamp(seconds(2), LONGEST_SPAN / 10);
        // The agent says how long it has been without a leader, which dates an outage that began before the bundle.
        let unled = agent["stats"]["raft"]["last_contact"].as_str().and_then(parse_span);
        let unled =
            unled.filter(|_| agent["stats"]["nomad"]["leader_addr"] == "").unwrap_or_default().min(LONGEST_SPAN);

        let mut answers = Answers::default();
        let mut moment = Moment { answers: &mut answers, region, at: Duration::ZERO, index: u64::MAX / 2 };
        self.add_cluster(&mut moment, flag("namespace").unwrap_or("default"));
        let intervals: BTreeSet<&str> =
            self.files.keys().filter_map(|place| place.strip_prefix("interval/")?.split('/').next()).collect();
        for (number, interval) in (0..).zip(intervals.iter().copied().chain(intervals.is_empty().then_some(""))) {
            (moment.at, moment.index) = (unled + every.saturating_mul(number), moment.index + 1);
            self.add_interval(&mut moment, interval, &agent);
        }
        let length = moment.at + READING_TIME;
        let (address, _) = Address::parse("bundle.invalid", Provider::Nomad, false).map_err(io::Error::other)?;
        let api = CapturedApi {
            cluster: "bundle".into(),
            connection: Connection::to(Provider::Nomad, vec![address]),
            answers,
        };
        Ok(Some(Capture { origin: Origin::DebugBundle, began: began - unled, length, apis: vec![api] }))
    }

    fn add_cluster(&self, moment: &mut Moment, namespace: &str) {
        let mut regions: Vec<String> = serde_json::from_value(self.value("cluster/regions.json")).unwrap_or_default();
        regions.retain(|name| name != moment.region);
        for other in &regions {
            moment.add("status/peers", &[("region", other)], Err(lacking("this region is")));
        }
        regions.push(moment.region.into());
        moment.add("regions", &[], Ok(whole(&json!(regions))));
        for (file, path) in [("members", "agent/members"), ("agent-self", "agent/self")] {
            let body = self.answer(&format!("cluster/{file}.json")).cloned().map(Body::Whole);
            moment.add(path, &[], body.ok_or_else(|| lacking(&format!("{file}.json is"))));
        }
        let namespaces = self.answer("cluster/namespaces.json").and_then(as_list).map(Body::Whole);
        moment.add_in_region("namespaces", &[], namespaces.ok_or_else(|| lacking("the namespaces are")));
        moment.add_in_region("services", &[("namespace", "*")], Err(lacking("the services are")));
        // The console asks for this job to learn whether it sees every namespace.
        let others = format!("unless it was captured with -namespace='*', namespaces other than {namespace} are");
        let probe = if namespace == "*" { Ok(whole(&json!({}))) } else { Err(lacking(&others)) };
        moment.add_in_region("job/none", &[("namespace", crate::client::api::nomad::ACCESS_TEST)], probe);

        // Its events have no times. They are given at once, and the stream's end has the console poll the intervals.
        let file = self.files.get("cluster/eventstream.json").cloned().unwrap_or_default();
        let events = serde_json::Deserializer::from_slice(&file).into_iter::<Value>().map_while(serde_json::Result::ok);
        let lines =
            events.map(|event| (Duration::ZERO, json!({"Index": event["Index"], "Events": [event]}).to_string()));
        let stream =
            Stream { lines: lines.collect(), end: Some((Duration::ZERO, lacking("the times of its events are"))) };
        moment.add_in_region("event/stream", &[("namespace", "*")], Ok(Body::Stream(stream)));
    }

    fn add_interval(&self, moment: &mut Moment, interval: &str, agent: &Value) {
        let place = |name: &str| format!("interval/{interval}/{name}.json");
        for (file, path) in OBJECTS {
            let body = self.answer(&place(file)).cloned().map(Body::Whole);
            moment.add_in_region(path, &[], body.ok_or_else(|| lacking(&format!("{file}.json is"))));
        }
        for list in LISTS {
            let body = self.answer(&place(list)).and_then(as_list).map(Body::Whole);
            let query: &[_] =
                if list == "nodes" { &[("resources", "true")] } else { &[("resources", "true"), ("namespace", "*")] };
            moment.add_in_region(list, query, body.ok_or_else(|| lacking(&format!("the {list} are"))));
        }
        let leadership = self.leadership(&self.value(&place("operator-raft")), agent, moment.region);
        let part =
            |name: &str| leadership.as_ref().map(|both| whole(&both[name])).ok_or_else(|| lacking("the leader is"));
        moment.add_in_region("status/leader", &[], part("leader"));
        moment.add_in_region("status/peers", &[], part("peers"));
    }

    /// From the Raft configuration, or else from what the agent said at the start and from gossip.
    fn leadership(&self, raft: &Value, agent: &Value, region: &str) -> Option<Value> {
        if let Some(servers) = raft["Servers"].as_array() {
            let leader =
                servers.iter().find(|server| server["Leader"] == true).and_then(|server| server["Address"].as_str());
            let peers: Vec<&Value> = servers.iter().map(|server| &server["Address"]).collect();
            return Some(json!({"leader": leader.unwrap_or_default(), "peers": peers}));
        }
        let has_none = raft["Error"].as_str().is_some_and(|error| error.contains("No cluster leader"));
        let leader = agent["stats"]["nomad"]["leader_addr"].as_str()?;
        let members = self.value("cluster/members.json");
        let peers = members["Members"]
            .as_array()?
            .iter()
            .filter(|each| each["Tags"]["region"] == region && each["Status"] != "left");
        let address = |member: &Value| {
            let (tags, port) = (&member["Tags"], member["Tags"]["port"].as_str()?.parse().ok()?);
            Some(crate::cluster::endpoint(tags["rpc_addr"].as_str().or(member["Addr"].as_str())?, port))
        };
        Some(
            json!({"leader": if has_none { "" } else { leader }, "peers": peers.filter_map(address).collect::<Vec<_>>()}),
        )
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
