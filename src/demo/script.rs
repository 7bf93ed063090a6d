//! What the demo cluster holds, and what goes wrong in it.

use std::ops::Range;

use tokio::sync::{broadcast, watch};
use tokio::time::{Instant, sleep_until};

use super::world::{Foreign, Server};
use crate::demo::prelude::*;

const MINUTE: i64 = 60 * SECOND;
const AP_SOUTH: usize = 0;
const EU_WEST: usize = 1;
const US_EAST: usize = 2;

/// Namespace, job, count, service and provider.
type Workload = (&'static str, &'static str, usize, &'static str, &'static str);

const STOREFRONT: Workload = ("default", "storefront", 4, "storefront", "consul");
const API: Workload = ("payments", "api", 3, "payments-api", "nomad");
const LEDGER: Workload = ("payments", "ledger", 2, "ledger", "nomad");
const CHECKOUT: Workload = ("payments", "checkout", 4, "checkout", "nomad");
const MAIL: Workload = ("default", "mail", 2, "mail", "consul");
const REDIS: Workload = ("default", "redis", 3, "redis-cache", "nomad");
const SEARCH: Workload = ("default", "search", 3, "search", "consul");
const EDGE: Workload = ("default", "edge", 5, "edge", "nomad");

/// Seconds after the start, and what happens then.
type Scene = (u64, fn(&mut World));

const SCENES: &[Scene] = &[
    (10, election),
    (16, fill_disk),
    (19, fill_disk),
    (22, fill_disk),
    (24, corrupt_database),
    (27, corrupt_database),
    (30, corrupt_database),
    (10 + FAILOVER_SECONDS, |world| SILENT_NODES.for_each(|node| world.regions[EU_WEST].expire(node))),
    (100, move_server),
    (106, overwrite),
];

/// Shorter than Nomad's five minutes, so that the countdown can be watched to its end.
pub const FAILOVER_SECONDS: u64 = 60;
const SILENT_NODES: Range<usize> = 4..7;

/// Each needs the one after it.
const ORDERS: [(&str, usize); 3] = [("orders-web", 2), ("orders-api", 2), ("orders-db", 1)];
/// Each has one allocation on the node whose disk fills up, and one on another.
const NEIGHBOURS: [&str; 3] = ["invoices", "thumbnails", "webhooks"];

fn corrupt_database(world: &mut World) {
    let region = &mut world.regions[US_EAST];
    region.crash(region.find("orders-db", 0), "PANIC: could not locate a valid checkpoint record in segment 0042");
}

fn fill_disk(world: &mut World) {
    let region = &mut world.regions[US_EAST];
    let Some(node) = region.nodes.last_mut() else { return };
    node.is_disk_full = true;
    for job in NEIGHBOURS {
        region.crash(region.find(job, 0), "ERROR write /alloc/data/spool: no space left on device");
    }
}

/// They come after all else, so that the ids of the other allocations, and thus of their findings, stay as released.
fn add_chain_and_neighbours(region: &mut Region) {
    let submitted = now() - 3 * 24 * 60 * MINUTE;
    let job = |id, count| Job {
        namespace: "default",
        id,
        count,
        service: id,
        provider: "nomad",
        upstream: None,
        has_check: false,
        region: "us-east",
        version: 7,
        submitted,
        scaled_from: Vec::new(),
    };
    for (position, (id, count)) in ORDERS.into_iter().enumerate() {
        let upstream = ORDERS.get(position + 1).map(|(needed, _)| (*needed, "nomadService"));
        region.add(Job { upstream, has_check: upstream.is_some(), ..job(id, count) }, 0);
    }
    let node = region.new_node(3, region.nodes.len() + 1, submitted);
    for id in NEIGHBOURS {
        region.place_on(node.clone(), &job(id, 2), 0, submitted + SECOND);
        region.add(job(id, 2), 1);
    }
    region.nodes.push(node);
}

impl Region {
    /// Places the job's allocations from the one numbered `first` on.
    fn add(&mut self, job: Job, first: usize) {
        for number in first..job.count {
            self.place(&job, number, job.submitted + SECOND);
        }
        self.jobs.push(job);
    }

    fn new_node(&mut self, region_number: u8, count: usize, since: i64) -> Node {
        Node {
            id: self.uuid(),
            name: format!("{}-c{count:02}", &self.name[..2]),
            port: 0,
            silent_since: None,
            eligible: true,
            is_disk_full: false,
            service_host: format!("10.{region_number}.4.{count}"),
            status: "ready",
            events: vec![(since, "Node registered")],
        }
    }
}

fn election(world: &mut World) {
    let region = &mut world.regions[EU_WEST];
    (region.leader, region.term) = (1, region.term + 2);
    region.servers.iter_mut().for_each(|server| server.since = now());
    region.nodes[SILENT_NODES].iter_mut().for_each(|node| node.silent_since = Some(now()));
}

/// A server of eu-west is restarted as one of ap-south, with its old data.
fn move_server(world: &mut World) {
    let mover = world.regions[EU_WEST].servers[2].clone();
    world.regions[AP_SOUTH].servers.push(mover);
}

/// It wins an election there, and its old region drops it.
fn overwrite(world: &mut World) {
    let donor = &mut world.regions[EU_WEST];
    donor.servers.pop();
    let (key, mut jobs) = (donor.key.clone(), donor.jobs.clone());
    for job in &mut jobs {
        job.count = 0;
    }
    let region = &mut world.regions[AP_SOUTH];
    (region.leader, region.term, region.key, region.jobs) = (3, region.term + 7, key, jobs);
    region.allocations.clear();
    region.stream = broadcast::Sender::new(1024);
    world.catalog.send_modify(|index| *index += 1);
}

pub fn initial_world() -> World {
    let catalog = watch::Sender::new(100);
    let regions = vec![
        region(1, "ap-south", 4, &[CHECKOUT, MAIL], &catalog),
        region(2, "eu-west", 8, &[STOREFRONT, API, LEDGER, SEARCH], &catalog),
        region(3, "us-east", 6, &[STOREFRONT, API, REDIS, SEARCH, EDGE], &catalog),
    ];
    let reco = |id, address, port| Foreign { id, name: "reco-api", address, port };
    let foreign = vec![
        reco("legacy-1:reco-a:80", "10.3.10.251", 32_929),
        reco("legacy-1:reco-b:80", "10.3.10.252", 32_931),
        reco("legacy-1:reco-old:80", "10.3.10.253", 0),
    ];
    let mut world = World { regions, foreign, catalog };
    let east = &mut world.regions[US_EAST];
    add_chain_and_neighbours(east);
    east.shared_variable = super::journal::left_by_the_day_shift();
    east.restart(east.find("redis", 1), now() - 6 * MINUTE, false);
    let stuck = east.find("edge", 2);
    let fresh = world.render(&world.regions[US_EAST].allocations[stuck]).unwrap_or_default();
    let newest = fresh.lines().rfind(|line| line.contains("server")).unwrap_or_default();
    world.regions[US_EAST].allocations[stuck].stuck_file = Some(fresh.replace(&format!("{newest}\n"), ""));
    world
}

pub async fn play(world: Shared) {
    let start = Instant::now();
    for (second, scene) in SCENES {
        sleep_until(start + Duration::from_secs(*second)).await;
        scene(&mut world.lock());
    }
}

fn region(
    number: u8,
    name: &'static str,
    nodes: usize,
    workloads: &[Workload],
    catalog: &watch::Sender<u64>,
) -> Region {
    let mut region = Region {
        name,
        servers: Vec::new(),
        leader: 0,
        term: 36,
        key: format!("key-{number}"),
        index: 1000,
        nodes: Vec::new(),
        jobs: Vec::new(),
        allocations: Vec::new(),
        saved: Vec::new(),
        shared_variable: Value::Null,
        stream: broadcast::Sender::new(1024),
        catalog: catalog.clone(),
        random: fastrand::Rng::with_seed(number.into()),
    };
    let (short, since) = (&name[..2], now() - 9 * 24 * 60 * MINUTE);
    for count in 1..=3 {
        let (id, name, host) = (region.uuid(), format!("{short}-{count}"), format!("127.10.{number}.{count}"));
        region.servers.push(Server { id, name, host, healthy: true, since });
    }
    for count in 1..=nodes {
        let node = region.new_node(number, count, since);
        region.nodes.push(node);
    }
    for (namespace, id, count, service, provider) in workloads.iter().copied() {
        let (version, submitted) = (region.random.u64(2..30), now() - region.random.i64(20 * MINUTE..300 * MINUTE));
        let upstream = (id == EDGE.1).then_some((STOREFRONT.3, "service"));
        let job = Job {
            namespace,
            id,
            count,
            service,
            provider,
            upstream,
            has_check: false,
            region: name,
            version,
            submitted,
            scaled_from: Vec::new(),
        };
        region.add(job, 0);
    }
    region
}
