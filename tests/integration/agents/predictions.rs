//! Holds plans to what Nomad then does, on seeded random jobs, histories and actions.
//!
//! `PREDICTION_ROUNDS` and `PREDICTION_SEED` make a longer or another run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{SECOND, job, task, with};
use crate::support::lab::{Agent, Lab};
use crate::support::{items, text, until};

const NODES: [&str; 3] = ["n0", "n1", "n2"];
const BROKEN: &str = "exit 1";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn random_job(random: &mut Rng, id: &str) -> Value {
    let is_system = random.u8(0..5) == 0;
    let size = json!({"Resources": {"MemoryMB": if is_system { 50 } else { random.u64(1..4) * 100 }}});
    let mut tasks = vec![with(task("main", "exec sleep 600"), size)];
    tasks.extend(
        (random.u8(0..3) == 0).then(|| {
            with(task("proxy", "exec sleep 600"), json!({"Lifecycle": {"Hook": "prestart", "Sidecar": true}}))
        }),
    );
    let max_parallel = if is_system { 0 } else { random.u64(0..3) };
    let update = json!({
        "MaxParallel": max_parallel, "Canary": u64::from(max_parallel > 0 && random.u8(0..3) == 0),
        "HealthyDeadline": 8 * SECOND, "ProgressDeadline": 10 * SECOND,
    });
    let mut group = json!({"Tasks": tasks, "Update": update, "RestartPolicy": {"Attempts": 0, "Mode": "fail"}});
    if !is_system {
        group["Migrate"] = json!({"MaxParallel": random.u64(1..3), "MinHealthyTime": SECOND});
        group["ReschedulePolicy"] = json!({"Attempts": 0, "Unlimited": false});
    }
    match random.u8(0..5) {
        0 => group["Constraints"] = json!([{"Operand": "distinct_hosts"}]),
        1 => group["Constraints"] = json!([{"LTarget": "${node.unique.name}", "Operand": "!=", "RTarget": "n2"}]),
        _ => {}
    }
    let top = json!({"Type": if is_system { "system" } else { "service" }, "Namespace": if random.bool() { "default" } else { "other" }, "Update": {"Stagger": SECOND}});
    with(job(id, if is_system { 1 } else { random.u64(1..4) }, group), top)
}

/// What Nomad has of the jobs of one round.
struct Truth<'a> {
    server: &'a Agent,
    jobs: Vec<Value>,
}

impl Truth<'_> {
    fn path(job: &Value, rest: &str) -> String {
        format!("job/{}{rest}?namespace={}", text(&job["ID"]), text(&job["Namespace"]))
    }

    fn wanted(&self) -> Vec<Value> {
        let mut all = items(&self.server.get("allocations?namespace=*")).to_vec();
        all.retain(|each| {
            each["DesiredStatus"] == "run" && matches!(each["ClientStatus"].as_str(), Some("pending" | "running"))
        });
        all.sort_by_key(|each| (text(&each["Name"]), text(&each["NodeName"])));
        all
    }

    /// For each job, the versions of its allocations that have all their tasks running.
    fn healthy(&self) -> BTreeMap<String, Vec<u64>> {
        let mut healthy: BTreeMap<String, Vec<u64>> =
            self.jobs.iter().map(|job| (text(&job["ID"]), Vec::new())).collect();
        for each in self.wanted() {
            if each["TaskStates"].as_object().is_some_and(|tasks| tasks.values().all(|task| task["State"] == "running"))
            {
                healthy.entry(text(&each["JobID"])).or_default().push(each["JobVersion"].as_u64().unwrap());
            }
        }
        healthy
    }

    /// Waits until nothing has moved for a while, and returns the fewest healthy instances that each job had meanwhile.
    fn settle(&self, is_acting: impl Fn() -> bool) -> BTreeMap<String, usize> {
        let (mut fewest, mut last) = (BTreeMap::new(), (Value::Null, Instant::now()));
        until("the cluster to settle", || {
            for (job, versions) in self.healthy() {
                let count = fewest.entry(job).or_insert(usize::MAX);
                *count = versions.len().min(*count);
            }
            let is_moving = is_acting()
                || items(&self.server.get("nodes")).iter().any(|node| node["Drain"] == true)
                || !items(&self.server.get("evaluations?namespace=*&status=pending")).is_empty()
                || self.wanted().iter().any(|each| each["ClientStatus"] == "pending");
            let state = json!([self.server.get("allocations?namespace=*"), self.server.get("deployments?namespace=*")]);
            if is_moving || state != last.0 {
                last = (state, Instant::now());
            }
            last.1.elapsed() > Duration::from_secs(3)
        });
        fewest
    }

    /// Gives some jobs a second version, which works or is broken. A broken one's deployment is failed.
    fn make_history(&self, random: &mut Rng) {
        let mut broken = Vec::new();
        for job in &self.jobs {
            let (mut next, kind) = (job.clone(), random.u8(0..4));
            let is_broken = kind >= 2 && job["TaskGroups"][0]["Update"]["MaxParallel"] != 0;
            next["TaskGroups"][0]["Tasks"][0]["Config"]["args"][1] =
                (if is_broken { BROKEN } else { "exec sleep 601" }).into();
            if kind > 0 {
                self.server.submit(&next);
            }
            broken.extend(is_broken.then_some(job));
        }
        self.settle(|| false);
        for job in broken {
            let id = text(&self.server.get(&Self::path(job, "/deployment"))["ID"]);
            let _ = self.server.try_call("PUT", &format!("deployment/fail/{id}"), &Value::Null);
        }
        self.settle(|| false);
    }

    fn random_action(&self, random: &mut Rng) -> Vec<String> {
        let (job, wanted) = (&self.jobs[random.usize(..self.jobs.len())], self.wanted());
        let (name, allocation) =
            (text(&job["ID"]), random.choice(&wanted).map(|each| text(&each["ID"])).unwrap_or_default());
        let (first, count) = (random.usize(..NODES.len()), random.u64(0..5).to_string());
        let words: &[&str] = match random.u8(0..12) {
            0 => &["restart", &allocation],
            1 | 2 => &["reschedule", &allocation],
            3 | 4 => &["drain", NODES[first], "--deadline=20s"],
            5 => &["drain", NODES[first], NODES[(first + 1) % NODES.len()], "--deadline=20s"],
            6 | 7 => &["scale", &name, &count],
            8 => &["revert", &name, "0"],
            9 => &["stop", &name],
            10 => &["evaluate", &name],
            _ => &[if random.bool() { "promote" } else { "fail-deployment" }, &name],
        };
        ["act", "--force"].iter().chain(words).map(|word| (*word).to_owned()).collect()
    }

    fn clear(&self) {
        self.jobs.iter().for_each(|job| self.server.delete(&Self::path(job, "")));
        let is_over = |each: &Value| !matches!(each["ClientStatus"].as_str(), Some("pending" | "running"));
        until("the jobs to stop", || items(&self.server.get("allocations?namespace=*")).iter().all(is_over));
        for node in NODES {
            self.server.put(
                &format!("node/{}/eligibility", text(&self.server.node(node)["ID"])),
                &json!({"Eligibility": "eligible"}),
            );
        }
        self.server.put("system/gc", &Value::Null);
    }
}

/// Each way in which one job's fate differs from its row of the plan. A job with no row must be left alone.
fn differences(row: Option<&Value>, before: &[u64], fewest: usize, after: &[u64]) -> Vec<&'static str> {
    let Some(row) = row else {
        return Vec::from_iter((fewest < before.len()).then_some("it was harmed, and has no row"));
    };
    let number = |pointer| usize::try_from(row.pointer(pointer).unwrap().as_u64().unwrap()).unwrap();
    let versions: BTreeSet<u64> = items(&row["after"]["versions"]).iter().filter_map(Value::as_u64).collect();
    let healthy_after = after.len().min(number("/after/wanted"));
    let checks = [
        (number("/now/healthy") == before.len().min(number("/now/wanted")), "now"),
        (number("/worst/healthy") <= fewest, "worst"),
        ((number("/after/least_healthy")..=number("/after/most_healthy")).contains(&healthy_after), "after"),
        (after.iter().all(|version| versions.contains(version)), "versions"),
    ];
    checks.into_iter().filter(|(holds, _)| !holds).map(|(_, name)| name).collect()
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn nomad_does_what_the_plan_predicts() {
    let lab = Lab::new();
    let server = lab.server();
    let _clients = NODES.map(|name| lab.client(name, &[&server], json!({"client": {"memory_total_mb": 900}})));
    server.put("namespace/other", &json!({"Name": "other"}));
    let console = Console::at(&server.url);
    let (seed, mut compared, mut wrong) = (setting("PREDICTION_SEED", 4646), 0, Vec::new());
    for round in seed..seed + setting("PREDICTION_ROUNDS", 4) {
        let mut random = Rng::with_seed(round);
        let jobs = (0..random.u8(2..4)).map(|number| random_job(&mut random, &format!("r{round}-{number}"))).collect();
        let truth = Truth { server: &server, jobs };
        truth.jobs.iter().for_each(|job| server.submit(job));
        truth.settle(|| false);
        truth.make_history(&mut random);
        let planned = (0..10).find_map(|_| {
            let action = truth.random_action(&mut random);
            let words: Vec<&str> = action.iter().map(String::as_str).chain(["--dry-run", "-o", "json"]).collect();
            Some((serde_json::from_str::<Value>(&console.run(&words).out).ok()?, action.clone()))
        });
        if let Some((plan, action)) = planned {
            let (before, target) = (truth.healthy(), text(&plan["target"]));
            let words: Vec<&str> = action.iter().map(String::as_str).chain(["--confirm", &target]).collect();
            let (fewest, run) = std::thread::scope(|scope| {
                let acting = scope.spawn(|| console.run(&words));
                (truth.settle(|| !acting.is_finished()), acting.join().unwrap())
            });
            eprintln!("seed {round}: {} gave {}, with {} rows", action[2], run.code, items(&plan["groups"]).len());
            for (job, after) in truth.healthy() {
                let row = items(&plan["groups"]).iter().find(|row| row["job"] == job);
                let found = differences(row, &before[&job], fewest[&job], &after);
                compared += usize::from(row.is_some());
                if !found.is_empty() {
                    let spec =
                        truth.jobs.iter().find(|each| each["ID"] == job).map(|each| &each["TaskGroups"][0]).unwrap();
                    let fate = format!("{:?}, then at least {}, then {after:?}", before[&job], fewest[&job]);
                    wrong.push(format!("seed {round}: {found:?} of {job}: {fate}\n{}\n{spec}", run.said));
                }
            }
        }
        truth.clear();
    }
    eprintln!("{compared} rows were compared, and {} differed", wrong.len());
    assert!(compared > 0 && wrong.is_empty(), "{}", wrong.join("\n\n"));
}
