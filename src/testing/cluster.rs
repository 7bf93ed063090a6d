//! A region and a Consul in memory, for tests that drive the engine without a network or a clock.

use crate::client::resources::Reply;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::cluster::Cluster;
#[allow(clippy::wildcard_imports, reason = "it builds nearly every type")]
use crate::cluster::*;
use crate::engine::{Engine, EngineEvent};
use crate::history::recording::{Destination, Recorder};

/// 2026-01-05T17:00:00Z
pub const START: Time = Time::from_millis(1_767_632_400_000);

pub fn east() -> SiteId {
    SiteId { cluster: "prod".into(), provider: Provider::Nomad, name: "east".into() }
}

pub fn dc1() -> SiteId {
    SiteId { cluster: "prod".into(), provider: Provider::Consul, name: "dc1".into() }
}

/// The public fields are the truth. Tests change them, and `pass` lets the engine find out.
#[expect(clippy::struct_excessive_bools, reason = "each is a fault that a test turns on")]
pub struct TestCluster {
    pub engine: Engine,
    pub now: Time,
    pub leadership: Leadership,
    pub health: Vec<ServerHealth>,
    pub members: Vec<Member>,
    pub nodes: Vec<Node>,
    /// The current version of each job comes before its older ones.
    pub specs: Vec<Spec>,
    pub allocations: Vec<Allocation>,
    pub registrations: Vec<Registration>,
    pub catalog: Catalog,
    pub visibility: Result<(), Failure>,
    pub cut_off: bool,
    /// Whether every second brings full lists, or only a heartbeat.
    pub relists: bool,
    pub refuse: fn(&Query) -> bool,
    /// Queries that get no answer at all.
    pub ignore: fn(&Query) -> bool,
    /// The nodes to which the servers have no path.
    pub silent: Vec<usize>,
    /// What every client's own agent says, if it can be asked.
    pub heartbeat: Option<Heartbeat>,
    /// What the last server believes, if not the same as the others.
    pub dissent: Option<Leadership>,
    /// The servers that do not answer at their own addresses.
    pub mute_servers: Vec<usize>,
    /// Each allocation's rendered file.
    pub files: Vec<String>,
    pub evaluations: Vec<Evaluation>,
    pub deployments: Vec<Deployment>,
    pub broker_paused: bool,
    /// The allocations whose check in Nomad's registry fails.
    pub unhealthy: Vec<usize>,
    /// The end of each allocation's stderr.
    pub logs: HashMap<usize, &'static str>,
    /// The nodes with no room left on their disk.
    pub full_disks: Vec<usize>,
    /// What a node's Consul agent says, if it is not well; `None` if it does not answer.
    pub consul_agents: HashMap<&'static str, Option<ConsulAgentReport>>,
    /// What an agent logs, by the name of a server or a Consul node, or by a client's id.
    pub agent_logs: HashMap<&'static str, &'static str>,
    pub(super) heard: HashMap<AgentRef, (Time, LogPatterns)>,
    /// What servers and agents say of themselves at a time, where that is more than nothing.
    pub agents_say: fn(&Query, Time) -> Option<Reply>,
    /// Every query that was answered.
    pub answered: Vec<Query>,
    pub credentials: Vec<Credential>,
    /// The one namespace that is watched, if not all are.
    pub namespace: Option<Text>,
    pub skew: Skew,
    /// Our link's round trip, and the leader's whole time to answer.
    pub timing: (Duration, Duration),
    pub(super) with_consul: bool,
    pub index: u64,
    pub events: Vec<EngineEvent>,
    pub recorder: Option<Recorder>,
}

fn node(number: usize) -> Node {
    let name: Text = format!("node-{number}").into();
    let consul = Some(ConsulLink { datacenter: "dc1".into(), node: name.clone() });
    Node {
        id: format!("0000000{number}-node").into(),
        name,
        address: format!("10.0.1.{number}").into(),
        datacenter: "dc1".into(),
        version: "1.11.3".into(),
        status: "ready".into(),
        eligible: true,
        detail: Some(NodeDetail {
            consul,
            detected: vec!["Consul".into()],
            http_address: format!("10.0.1.{number}:4646").into(),
            ..NodeDetail::default()
        }),
        ..Node::default()
    }
}

pub(super) fn server(number: usize) -> ServerHealth {
    ServerHealth {
        id: format!("server-{number}").into(),
        name: format!("east-{number}").into(),
        address: format!("10.0.0.{number}:4647").into(),
        version: "1.11.3".into(),
        leader: number == 0,
        voter: true,
        healthy: true,
        term: 2,
        last_index: 100,
        stable_since: None,
    }
}

impl TestCluster {
    /// Three servers, five nodes, and the job `shop` with the service `web`, one allocation a node.
    pub fn with_job(provider: Provider, count: u16) -> Self {
        let with_consul = provider == Provider::Consul;
        let cluster = Cluster::new("prod".into(), [Provider::Nomad, provider]);
        let health: Vec<_> = (0..3).map(server).collect();
        let peers: Vec<_> = health.iter().map(|server| server.address.clone()).collect();
        let (name, port_label) = (Text::new("web"), Text::new("http"));
        let web = DeclaredService { pattern: name.clone(), name, provider, port_label, ..DeclaredService::default() };
        let (key, submitted) = (Key::new("default", "shop"), START - seconds(3600));
        let job = Job { key, kind: "service".into(), status: "running".into(), submitted, ..Job::default() };
        let group = Group { name: "app".into(), count: count.into(), services: vec![web], ..Group::default() };
        let nodes: Vec<_> = (0..5).map(node).collect();
        let in_catalog = |node: &Node| CatalogNode {
            name: node.name.clone(),
            address: node.address.clone(),
            agent_alive: Some(true),
            failing: Vec::new(),
        };
        let mut cluster = Self {
            engine: Engine::new(vec![cluster], [].into()),
            now: START,
            leadership: Leadership { leader: peers.first().cloned(), peers },
            health,
            specs: vec![Spec {
                job,
                version: 0,
                region: "east".into(),
                groups: vec![group],
                datacenters: vec!["*".into()],
                ..Spec::default()
            }],
            allocations: Vec::new(),
            registrations: Vec::new(),
            catalog: Catalog { nodes: nodes.iter().map(in_catalog).collect(), registrations: Vec::new() },
            nodes,
            visibility: Ok(()),
            cut_off: false,
            relists: true,
            refuse: |_| false,
            ignore: |_| false,
            silent: Vec::new(),
            heartbeat: None,
            dissent: None,
            mute_servers: Vec::new(),
            files: Vec::new(),
            evaluations: Vec::new(),
            deployments: Vec::new(),
            broker_paused: false,
            unhealthy: Vec::new(),
            logs: HashMap::new(),
            full_disks: Vec::new(),
            heard: HashMap::new(),
            agents_say: |_, _| None,
            answered: Vec::new(),
            members: Vec::new(),
            consul_agents: HashMap::new(),
            agent_logs: HashMap::new(),
            credentials: Vec::new(),
            namespace: None,
            skew: Skew::default(),
            timing: Default::default(),
            with_consul,
            index: 1,
            events: Vec::new(),
            recorder: None,
        };
        (0..count).for_each(|number| cluster.place(provider, number));
        cluster
    }

    fn place(&mut self, provider: Provider, number: u16) {
        let node = self.nodes[usize::from(number) % self.nodes.len()].clone();
        let id: Text = format!("{number:08}-0000-0000-0000-000000000000").into();
        let port = Port { label: "http".into(), host: node.address.clone(), value: 20_000 + number, to: 0 };
        let task = TaskState { name: "main".into(), state: "running".into(), ..TaskState::default() };
        let in_consul = provider == Provider::Consul;
        self.entries(provider).push(Registration {
            id: workload_service_id(&id, "group-app", "web", "http"),
            service: Key::new(if in_consul { "" } else { "default" }, "web"),
            node: if in_consul { node.name.clone() } else { node.id.clone() },
            allocation: Some(id.clone()),
            address: port.host.clone(),
            port: port.value,
            health: if in_consul { Health::Passing } else { Health::Unreported },
            ..Registration::default()
        });
        self.allocations.push(Allocation {
            id,
            name: format!("shop.app[{number}]").into(),
            job: Key::new("default", "shop"),
            group: "app".into(),
            job_version: Some(0),
            node: node.id,
            node_name: node.name,
            desired: "run".into(),
            status: "running".into(),
            created: START - seconds(3600),
            modified: START - seconds(3600),
            ports: Some([port].into()),
            tasks: Some([task].into()),
            ..Allocation::default()
        });
    }

    pub fn entries(&mut self, provider: Provider) -> &mut Vec<Registration> {
        if provider == Provider::Consul { &mut self.catalog.registrations } else { &mut self.registrations }
    }

    /// A Consul entry that Nomad did not make. Later ones are newer.
    pub fn foreign(&mut self, id: &str, name: &str, port: u16) {
        self.catalog.registrations.push(Registration {
            id: id.into(),
            service: Key::new("", name),
            node: "node-4".into(),
            address: "10.0.1.4".into(),
            port,
            health: Health::Passing,
            create_index: self.catalog.registrations.len() as u64,
            ..Registration::default()
        });
    }

    pub fn task(&mut self, allocation: usize) -> &mut TaskState {
        &mut Arc::make_mut(self.allocations[allocation].tasks.as_mut().unwrap())[0]
    }

    pub fn tuned(mut self, rule: impl Into<RuleId>, tuning: Tuning) -> Self {
        self.engine = Engine::new(self.engine.observation().clusters, [(rule.into().to_string(), tuning)].into());
        self
    }

    /// Adds events of these kinds, each with its message after a colon, and keeps ten as Nomad does.
    pub fn task_events(&mut self, allocation: usize, events: &[&str]) -> &mut Self {
        let at = self.now;
        let event = |text: &&str| {
            let (kind, message) = text.split_once(": ").unwrap_or((text, text));
            TaskEvent {
                at,
                kind: kind.into(),
                message: message.into(),
                out_of_memory: message.contains("OOM"),
                fails_task: kind == "Not Restarting",
                start_delay: Duration::ZERO,
            }
        };
        let task = self.task(allocation);
        let all: Vec<_> = task.events.iter().cloned().chain(events.iter().map(event)).collect();
        task.events = all[all.len().saturating_sub(10)..].into();
        task.restarts += events.iter().filter(|kind| **kind == "Restarting").count() as u64;
        self.allocations[allocation].modified = at;
        self
    }

    pub fn crash(&mut self, allocation: usize, message: &str) -> &mut Self {
        self.task_events(allocation, &["Started", &format!("Terminated: {message}"), "Restarting"])
    }

    /// Adds an evaluation of the job, and returns it.
    pub fn evaluate(&mut self, status: &str) -> &mut Evaluation {
        let (id, job) = (format!("eval-{}", self.next_index()).into(), self.specs[0].job.key.clone());
        self.evaluations.push_mut(Evaluation {
            id,
            job,
            status: status.into(),
            created: self.now,
            ..Evaluation::default()
        })
    }

    /// Changes the job's only group.
    pub fn respecify(&mut self, change: impl FnOnce(&mut Group)) -> &mut Self {
        change(&mut self.specs[0].groups[0]);
        self.specs[0].job.spec_index += 1;
        self
    }
    /// The new leader gives each node this long.
    pub fn fail_over(&mut self, number: usize, ttl: Duration) {
        self.tell(crate::client::input::Event::Site(east(), Update::FailoverTtl(ttl)));
        self.elect(number);
    }

    pub fn elect(&mut self, number: usize) {
        self.leadership.leader = Some(self.health[number].address.clone());
        for (position, server) in self.health.iter_mut().enumerate() {
            (server.leader, server.term) = (position == number, server.term + 1);
        }
    }

    pub fn node_event(&mut self, number: usize, message: &str) {
        self.nodes[number].detail.as_mut().unwrap().events.push(NodeEvent { at: self.now, message: message.into() });
    }

    pub fn take_down(&mut self, number: usize) {
        self.node_event(number, "Node heartbeat missed");
        let node = &mut self.nodes[number];
        node.status = "down".into();
        self.registrations.retain(|entry| entry.node != node.id);
        for allocation in self.allocations.iter_mut().filter(|allocation| allocation.node == node.id) {
            (allocation.status, allocation.desired, allocation.modified) = ("lost".into(), "stop".into(), self.now);
        }
    }

    /// Ends with the recorder, so that all is on disk.
    pub fn record(&mut self, path: &std::path::Path, play: impl FnOnce(&mut Self)) {
        let mut recorder = Recorder::start(Destination::File(path.into()), self.now).unwrap();
        recorder.keeps_quotes = true;
        recorder.step(
            &self.engine,
            &crate::diagnosis::observation::Observation { now: self.now, ..self.engine.observation() },
        );
        self.recorder = Some(recorder);
        play(self);
        self.recorder = None;
    }

    pub fn next_index(&mut self) -> u64 {
        self.index += 1;
        self.index
    }
}
