//! What the demo cluster holds, and what goes wrong in it.

use std::ops::Range;
use std::time::Duration;

use tokio::sync::{broadcast, watch};
use tokio::time::{Instant, sleep_until};

use super::world::{Foreign, Job, Node, Region, SECOND, Server, World, now};
use crate::demo::http::Shared;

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
    (10 + FAILOVER_SECONDS, |world| SILENT_NODES.for_each(|node| world.regions[EU_WEST].expire(node))),
    (100, move_server),
    (106, overwrite),
];

/// Shorter than Nomad's five minutes, so that the countdown can be watched to its end.
pub const FAILOVER_SECONDS: u64 = 60;
const SILENT_NODES: Range<usize> = 4..7;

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
        let (id, name) = (region.uuid(), format!("{short}-c{count:02}"));
        let service_host = format!("10.{number}.4.{count}");
        region.nodes.push(Node {
            id,
            name,
            port: 0,
            silent_since: None,
            eligible: true,
            service_host,
            status: "ready",
            events: vec![(since, "Node registered")],
        });
    }
    for (namespace, id, count, service, provider) in workloads.iter().copied() {
        let (version, submitted) = (region.random.u64(2..30), now() - region.random.i64(20 * MINUTE..300 * MINUTE));
        let upstream = (id == EDGE.1).then_some(STOREFRONT.3);
        let job = Job { namespace, id, count, service, provider, upstream, region: name, version, submitted };
        for number in 0..count {
            region.place(&job, number, submitted + SECOND);
        }
        region.jobs.push(job);
    }
    region
}
