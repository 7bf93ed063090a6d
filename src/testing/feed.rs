//! Plays the feed's part: tells the engine what a `TestCluster` holds, and answers its queries.

use std::collections::BTreeSet;

use super::cluster::{TestCluster, dc1, east, server};
use crate::client::input::{Event, Input};
use crate::client::resources::Reply;
#[allow(clippy::wildcard_imports, reason = "it builds nearly every type")]
use crate::cluster::*;

impl TestCluster {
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
                    recorder.step(&self.engine, &self.engine.observation());
                }
                let queries =
                    self.engine.pending_queries().get(&east()).cloned().filter(|_| !self.cut_off).unwrap_or_default();
                queries.iter().for_each(|(_, query)| self.answer(query));
                let in_consul = self.engine.pending_queries().get(&dc1()).cloned().unwrap_or_default();
                for (site, (_, query)) in
                    queries.iter().map(|each| (east(), each)).chain(in_consul.iter().map(|each| (dc1(), each)))
                {
                    self.answer_for_agent(site, query);
                }
            }
        }
        self
    }

    fn report(&mut self) {
        for site in [east()].into_iter().chain(self.with_consul.then(dc1)) {
            let outcome = Ok(Discovery {
                sites: vec![site.name],
                link: self.timing.0,
                members: self.members.clone(),
                credentials: self.credentials.clone(),
                namespace: self.namespace.clone(),
                skew: self.skew,
                no_consul: false,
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
        let answering = server_views.enumerate().filter(|(number, _)| !self.mute_servers.contains(number));
        self.send(Update::ServerViews(answering.map(|(_, view)| view).collect()));
        self.send(Update::Following(Mode::Streaming));
        self.send(Update::Visibility(self.visibility.clone()));
        if self.relists {
            let index = self.next_index();
            let services: BTreeSet<_> = self.registrations.iter().map(|entry| entry.service.clone()).collect();
            let mut listed = BTreeSet::new();
            let jobs =
                self.specs.iter().map(|spec| spec.job.clone()).filter(|job| listed.insert(job.key.clone())).collect();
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

    /// An agent logs its lines once each time that it is asked.
    fn listen(&mut self, agent: &AgentRef) -> AgentWarnings {
        let (AgentRef::Server { name, .. }
        | AgentRef::ConsulNode { name, .. }
        | AgentRef::NomadClient { node: name, .. }) = agent;
        let (from, patterns) = self.heard.entry(agent.clone()).or_insert((self.now, LogPatterns::default()));
        for line in self.agent_logs.get(&**name).into_iter().flat_map(|log| log.lines()) {
            patterns.add(&AgentLine { at: self.now, ..AgentLine::find(line).unwrap().1 });
        }
        AgentWarnings { patterns: patterns.sorted(), from: *from, to: self.now, wins: Vec::new() }
    }

    fn answer_for_agent(&mut self, site: SiteId, query: &Query) {
        let reply = match query {
            Query::ConsulAgent(name, address) => {
                let report = self.consul_agents.get(&**name).cloned().unwrap_or(Some(ConsulAgentReport::default()));
                Reply::ConsulAgent(
                    (name.clone(), address.clone()),
                    report.ok_or(Failure::new(FailureKind::Unreachable, "refused")),
                )
            }
            Query::AgentLog(agent) => Reply::AgentLog(agent.clone(), Ok(self.listen(agent))),
            Query::PastLog(agent) => {
                Reply::failed(Query::PastLog(agent.clone()), Failure::new(FailureKind::NotFound, "none"))
            }
            Query::Metrics(_)
            | Query::OwnState(_)
            | Query::RaftConfiguration
            | Query::Certificate(_)
            | Query::LanMembers => {
                let quiet = || match query.clone() {
                    Query::Metrics(server) => Reply::Metrics(server, Ok(Vec::new())),
                    Query::OwnState(server) => Reply::OwnState(server, Ok(StateSample::default())),
                    Query::Certificate(agent) => Reply::Certificate(agent, Ok(None)),
                    Query::LanMembers => Reply::LanMembers((), Ok(Vec::new())),
                    _ => Reply::RaftConfiguration((), Ok(Vec::new())),
                };
                (self.agents_say)(query, self.now).unwrap_or_else(quiet)
            }
            Query::NodeCheckOutput(name, address) => {
                Reply::NodeCheckOutput((name.clone(), address.clone()), Ok(Vec::new()))
            }
            _ => return,
        };
        self.answered.push(query.clone());
        self.tell(Event::Reply(site, Box::new(reply)));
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
                let current = self.specs.iter().find(|spec| spec.job.key == key);
                Reply::Job(key, Ok(Listing { index, rows: current.cloned().into_iter().collect() }))
            }
            Query::JobAllocations(key) => {
                Reply::JobAllocations(key.clone(), Ok(those(index, &self.allocations, |each| each.job == key)))
            }
            Query::Broker => Reply::Broker((), Ok(self.broker_paused)),
            Query::Checks(id) => {
                let fails = self.unhealthy.iter().any(|number| self.allocations[*number].id == id);
                let health = if fails { Health::Critical } else { Health::Passing };
                let entry = self.registrations.iter().find(|entry| entry.allocation.as_ref() == Some(&id));
                Reply::Checks(
                    id,
                    Ok(vec![CheckResult {
                        service: entry.map_or("web".into(), |entry| entry.service.name.clone()),
                        name: "alive".into(),
                        health,
                        ..CheckResult::default()
                    }]),
                )
            }
            Query::JobVersions(key) => {
                Reply::JobVersions(key.clone(), Ok(those(index, &self.specs, |spec| spec.job.key == key).rows))
            }
            Query::LogEnd(id, task) => {
                let log = self.logs.iter().find(|(number, _)| self.allocations[**number].id == id);
                let stream =
                    log.map(|(_, text)| LogStream { name: "stderr", end: (*text).into(), ..LogStream::default() });
                let found = TaskLog::of(stream.as_slice(), &quote, false);
                Reply::LogEnd((id, task), Ok(found))
            }
            Query::HostStats(id) => {
                let is_full = self.full_disks.iter().any(|number| self.nodes[*number].id == id);
                let disk = Disk { size: 1 << 34, available: if is_full { 0 } else { 1 << 33 }, ..Disk::default() };
                Reply::HostStats(id, Ok(HostStats { disks: vec![disk], ..HostStats::default() }))
            }
            Query::Node(id) => Reply::Node(id.clone(), Ok(those(index, &self.nodes, |node| node.id == id))),
            Query::Allocation(id) => {
                let listing = those(index, &self.allocations, |each| each.id == id);
                let runs = listing.rows.first().map(|allocation| (&allocation.job, allocation.job_version));
                let spec = self
                    .specs
                    .iter()
                    .find(|spec| Some((&spec.job.key, Some(spec.version))) == runs)
                    .cloned()
                    .map(Box::new);
                Reply::Allocation(id, Ok((listing, spec)))
            }
            // A test that needs another resource sends the reply itself.
            _ => return,
        };
        self.answered.push(query.clone());
        self.reply(reply);
    }
}

/// For `agents_say`: the same figures in every interval, from the server at `address`.
pub fn metrics_of(address: &str, query: &Query, now: Time, metrics: ServerMetrics) -> Option<Reply> {
    let interval = (now.millis() / 10_000).to_string().into();
    (*query == Query::Metrics(address.into()))
        .then(|| Reply::Metrics(address.into(), Ok(vec![ServerMetrics { interval, ..metrics }])))
}
