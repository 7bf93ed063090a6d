//! A region and a Consul in memory, for tests that drive the engine without a network or a clock.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};

use crate::engine::tracker::Transition;
use crate::engine::{Engine, EngineEvent, Event, Input, Observation};
#[allow(clippy::wildcard_imports, reason = "it builds nearly every type")]
use crate::model::*;
use crate::recording::Recorder;
use crate::resources::Reply;
use crate::state::{Cluster, Site};

/// 2026-01-05T17:00:00Z
pub const START: Time = Time::from_millis(1_767_632_400_000);

pub fn seeded() -> Config {
    Config { cases: 200, rng_seed: RngSeed::Fixed(4646), failure_persistence: None, ..Config::default() }
}

/// Holds a page's tail, from its marker on, to `generated`. `UPDATE_DOCS=1` rewrites it.
pub fn assert_generated(page: &str, generated: &str) {
    const MARKER: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -->\n\n";
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(page);
    let text = std::fs::read_to_string(&path).unwrap();
    let (head, tail) = text.split_once(MARKER).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, format!("{head}{MARKER}{generated}")).unwrap();
    }
    assert!(tail == generated, "{page} is out of date: run UPDATE_DOCS=1 cargo test");
}

/// Waits for another thread. The limit ends a hung test, and measures nothing.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    for _ in 0..6000 {
        if let Some(value) = probe() {
            return value;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("gave up waiting");
}

/// A gzipped tar.
pub fn archive(files: &[(&str, &str)]) -> Vec<u8> {
    crate::demo::archive(files).unwrap()
}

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
    pub nodes: Vec<Node>,
    /// The current version first.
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
    /// Each allocation's rendered file.
    pub files: Vec<String>,
    pub evaluations: Vec<Evaluation>,
    pub deployments: Vec<Deployment>,
    pub broker_paused: bool,
    /// The allocations whose check in Nomad's registry fails.
    pub unhealthy: Vec<usize>,
    pub credentials: Vec<Credential>,
    /// The one namespace that is watched, if not all are.
    pub namespace: Option<Text>,
    pub skew: Skew,
    /// Our link's round trip, and the leader's whole time to answer.
    pub timing: (Duration, Duration),
    with_consul: bool,
    pub index: u64,
    events: Vec<EngineEvent>,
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
        detail: Some(NodeDetail { consul, http_address: format!("10.0.1.{number}:4646").into(), events: Vec::new() }),
        ..Node::default()
    }
}

fn server(number: usize) -> ServerHealth {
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
            files: Vec::new(),
            evaluations: Vec::new(),
            deployments: Vec::new(),
            broker_paused: false,
            unhealthy: Vec::new(),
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
        self.engine = Engine::new(self.observation().clusters, [(rule.into().to_string(), tuning)].into());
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

    pub fn next_index(&mut self) -> u64 {
        self.index += 1;
        self.index
    }

    pub fn tell(&mut self, event: Event) {
        let input = Input { at: self.now, event };
        if let Some(recorder) = &mut self.recorder {
            recorder.input(&input);
        }
        self.engine.apply(input);
    }

    pub fn send(&mut self, update: Update) {
        self.tell(Event::Site(east(), update));
    }

    pub fn reply(&mut self, reply: Reply) {
        self.tell(Event::Reply(east(), Box::new(reply)));
    }

    pub fn send_catalog(&mut self) {
        let consul = ServerHealth {
            name: "consul-0".into(),
            address: "10.0.2.0:8300".into(),
            version: "1.7.3".into(),
            ..server(0)
        };
        let leadership = Leadership { leader: Some(consul.address.clone()), peers: vec![consul.address.clone()] };
        let (visibility, catalog) = (self.visibility.clone(), self.catalog.clone());
        for update in [
            Update::Leadership(leadership),
            Update::Autopilot(vec![consul]),
            Update::ServerViews(Vec::new()),
            Update::Visibility(visibility),
            Update::Catalog(catalog),
        ] {
            self.tell(Event::Site(dc1(), update));
        }
    }

    pub fn pass(&mut self, count: u64) -> &mut Self {
        for _ in 0..count {
            self.now = self.now + seconds(1);
            self.report();
            for _ in 0..3 {
                let events = self.engine.step(self.now);
                self.events.extend(events);
                if let Some(recorder) = &mut self.recorder {
                    recorder.step(&self.engine, self.now);
                }
                let queries =
                    self.engine.pending_queries().get(&east()).cloned().filter(|_| !self.cut_off).unwrap_or_default();
                queries.iter().for_each(|(_, query)| self.answer(query));
            }
        }
        self
    }

    fn report(&mut self) {
        for site in [east()].into_iter().chain(self.with_consul.then(dc1)) {
            let outcome = Ok(Discovery {
                sites: vec![site.name],
                link: self.timing.0,
                credentials: self.credentials.clone(),
                namespace: self.namespace.clone(),
                skew: self.skew,
                ..Discovery::default()
            });
            self.tell(Event::Discovery { cluster: site.cluster, provider: site.provider, outcome });
        }
        if self.with_consul {
            self.send_catalog();
        }
        if self.cut_off {
            for source in [Source::Leadership, Source::Autopilot, Source::Servers, Source::Changes] {
                self.send(Update::Failed(source, Failure::new(FailureKind::Unreachable, "refused")));
            }
            return;
        }
        self.send(Update::Leadership(self.leadership.clone()));
        self.send(Update::Autopilot(self.health.clone()));
        self.send(Update::Timing(self.timing.1));
        let beliefs = [&self.leadership, &self.leadership, self.dissent.as_ref().unwrap_or(&self.leadership)];
        let view = |(server, leadership): (&Text, &Leadership)| ServerView {
            server: server.clone(),
            leadership: leadership.clone(),
            own: None,
        };
        let server_views =
            self.leadership.peers.iter().zip(beliefs).map(view).filter(|_| self.leadership.peers.len() > 1);
        self.send(Update::ServerViews(server_views.collect()));
        self.send(Update::Following(Mode::Streaming));
        self.send(Update::Visibility(self.visibility.clone()));
        if self.relists {
            let index = self.next_index();
            let services: BTreeSet<_> = self.registrations.iter().map(|entry| entry.service.clone()).collect();
            let jobs = self.specs.first().map(|spec| spec.job.clone()).into_iter().collect();
            self.send(Update::Nodes(Listing { index, rows: self.nodes.clone() }));
            self.send(Update::Jobs(Listing { index, rows: jobs }));
            self.send(Update::Allocations(Listing { index, rows: self.allocations.clone() }));
            self.send(Update::Evaluations(Listing { index, rows: self.evaluations.clone() }));
            self.send(Update::Deployments(Listing { index, rows: self.deployments.clone() }));
            self.send(Update::ServiceNames(Listing { index, rows: services.iter().cloned().collect() }));
            for service in services {
                self.answer(&Query::Service(service));
            }
        }
    }

    #[allow(clippy::match_wildcard_for_single_variants, reason = "the list of resources may grow")]
    fn answer(&mut self, query: &Query) {
        fn those<T: Clone>(index: u64, rows: &[T], wanted: impl Fn(&T) -> bool) -> Listing<T> {
            Listing { index, rows: rows.iter().filter(|row| wanted(row)).cloned().collect() }
        }
        let index = self.next_index();
        let reply = match query.clone() {
            _ if (self.ignore)(query) => return,
            Query::Heartbeat(id, address) if self.heartbeat.is_none() => {
                Reply::Heartbeat((id, address), Err(Failure::new(FailureKind::Unreachable, "no route")))
            }
            query if (self.refuse)(&query) => {
                Reply::failed(query, Failure::new(FailureKind::Denied, "the token lacks it"))
            }
            Query::Heartbeat(id, address) => Reply::Heartbeat((id, address), Ok(self.heartbeat.unwrap())),
            Query::Probe(id) => {
                let is_silent = self.silent.iter().any(|number| self.nodes[*number].id == id);
                Reply::Probe(id, Ok(if is_silent { Reach::NoPath } else { Reach::Open }))
            }
            Query::File(id, path) => {
                let position = self.allocations.iter().position(|each| each.id == id).unwrap();
                Reply::File((id, path), Ok(endpoints_in(&self.files[position])))
            }
            Query::Service(key) => {
                Reply::Service(key.clone(), Ok(those(index, &self.registrations, |each| each.service == key)))
            }
            Query::Job(key) => {
                Reply::Job(key, Ok(Listing { index, rows: self.specs.first().cloned().into_iter().collect() }))
            }
            Query::JobAllocations(key) => {
                Reply::JobAllocations(key.clone(), Ok(those(index, &self.allocations, |each| each.job == key)))
            }
            Query::Broker => Reply::Broker((), Ok(self.broker_paused)),
            Query::Checks(id) => {
                let fails = self.unhealthy.iter().any(|number| self.allocations[*number].id == id);
                let health = if fails { Health::Critical } else { Health::Passing };
                Reply::Checks(
                    id,
                    Ok(vec![CheckResult {
                        service: "web".into(),
                        name: "alive".into(),
                        health,
                        ..CheckResult::default()
                    }]),
                )
            }
            Query::JobVersions(key) => Reply::JobVersions(key, Ok(self.specs.clone())),
            Query::Node(id) => Reply::Node(id.clone(), Ok(those(index, &self.nodes, |node| node.id == id))),
            Query::Allocation(id) => {
                let listing = those(index, &self.allocations, |each| each.id == id);
                let version = listing.rows.first().and_then(|allocation| allocation.job_version);
                let spec = self.specs.iter().find(|spec| Some(spec.version) == version).cloned().map(Box::new);
                Reply::Allocation(id, Ok((listing, spec)))
            }
            // A test that needs another resource sends the reply itself.
            _ => return,
        };
        self.reply(reply);
    }

    pub fn observation(&self) -> Observation {
        self.engine.observation()
    }

    pub fn region(&self) -> Site {
        self.observation().site(&east()).unwrap().1.clone()
    }

    /// Suspected or confirmed.
    pub fn open(&self, rule: impl Into<RuleId>) -> Vec<Finding> {
        let rule = rule.into();
        self.observation()
            .all_findings()
            .filter(|finding| finding.rule == rule)
            .map(|each| Finding::clone(each))
            .collect()
    }

    pub fn confirmed(&self, rule: impl Into<RuleId>) -> Vec<Finding> {
        let rule = rule.into();
        self.open(rule).into_iter().filter(Finding::is_confirmed).collect()
    }

    /// The rule's one finding, which must be confirmed.
    #[track_caller]
    pub fn only(&self, rule: impl Into<RuleId>) -> Finding {
        let rule = rule.into();
        let mut open = self.open(rule);
        assert!(open.len() == 1 && open[0].is_confirmed(), "{rule}: {open:#?}\n{:?}", self.observation().not_checked);
        open.remove(0)
    }

    /// The rules of all that was ever confirmed above info.
    pub fn alarms(&self) -> Vec<RuleId> {
        let alarm = |event: &EngineEvent| match event {
            EngineEvent::Finding(Transition::Confirmed, each) if each.diagnosis.severity > Severity::Info => {
                Some(each.rule)
            }
            _ => None,
        };
        self.events.iter().filter_map(alarm).collect()
    }

    pub fn unchecked(&self, rule: impl Into<RuleId>) -> Option<Text> {
        let rule = rule.into();
        self.observation()
            .not_checked
            .into_iter()
            .find(|unchecked| unchecked.rules.contains(&rule))
            .map(|unchecked| unchecked.reason)
    }
}
