//! OK is said only of what was read, and of what serves.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{SECOND, checked, idle_task, job, service, task, with};
use crate::support::lab::{Lab, using};
use crate::support::{eventually, items, text, until};

fn tcp_check(name: &str) -> Value {
    json!({"Checks": [{"Name": name, "Type": "tcp", "Interval": SECOND, "Timeout": SECOND}]})
}

fn listen(entry: &Value) -> TcpListener {
    let listener = TcpListener::bind(format!("{}:{}", text(&entry["Address"]), entry["Port"])).unwrap();
    let accepting = listener.try_clone().unwrap();
    std::thread::spawn(move || accepting.incoming().map_while(Result::ok).for_each(drop));
    listener
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn the_one_failing_check_among_fifty_is_found_and_blamed_on_its_own_registration() {
    let lab = Lab::new();
    let server = lab.server();
    if server.is_older_than(&[1, 4]) {
        return eprintln!("Nomad 1.3 has no checks of its own");
    }
    // Its listeners outlive the test, so no other test's tasks may get these ports.
    let _worker =
        lab.client("worker", &[&server], json!({"client": {"min_dynamic_port": 19_000, "max_dynamic_port": 19_499}}));
    let labels: Vec<String> = (0..2).map(|number| format!("p{number}")).collect();
    let group = json!({
        "Networks": [{"DynamicPorts": labels.iter().map(|label| json!({"Label": label})).collect::<Value>()}],
        "Services": labels.iter().map(|label| with(tcp_check(label), json!({"Name": "web", "Provider": "nomad", "PortLabel": label}))).collect::<Value>(),
        "Update": {"MaxParallel": 0},
    });
    server.run(&job("shop", 50, group));
    let mut entries =
        eventually("registrations", || Some(server.registrations("web", "default")).filter(|all| all.len() == 100));
    entries.sort_by_key(|entry| text(&entry["ID"]));
    let down = entries.pop().unwrap();
    let _listeners: Vec<_> = entries.iter().map(listen).collect();
    let console = Console::at(&server.url);
    let counts = json!({"running": 50, "healthy": 49, "unknown": 0, "wanted": 50});
    let report = eventually("49 of 50", || {
        Some(console.check(&["--settle", "0s"])).filter(|report| report.json["regions"][0]["allocations"] == counts)
    });
    let blamed = items(&report.json["findings"]).iter().filter(|each| each["rule"] == "check-failing");
    assert_eq!(blamed.map(|each| &each["subject"]["service_id"]).collect::<Vec<_>>(), [&down["ID"]]);
    assert!(console.run(&["why", "shop"]).out.contains("49 of 50 healthy"));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn services_in_a_consul_that_is_not_read_and_a_prestart_task_that_hangs_are_unknown() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = lab.client("worker", &[&server], using(&consul));
    server.run(&job("web", 1, checked("consul", 0, &lab.directory.path().join("fault"))));
    let console = Console::at(&server.url);
    let blind = console.run(&["check"]);
    let first = blind.out.lines().next().unwrap();
    assert!(
        blind.code == 3 && ["web", "CONSUL_HTTP_ADDR", "--no-consul"].iter().all(|word| first.contains(word)),
        "{first}"
    );
    assert_eq!(
        [&["why"][..], &["check", "--no-consul"], &["why", "web", "--no-consul"]].map(|words| console.run(words).code),
        [3, 0, 0]
    );
    let stranger = lab.consul("stranger", json!({})).in_catalog();
    let untied = console.run(&["check", "--consul-address", &stranger.url]);
    assert!(untied.code == 3 && untied.out.contains("agent token"), "{}", untied.said);

    let migrate = with(task("migrate", "exec sleep 600"), json!({"Lifecycle": {"Hook": "prestart"}}));
    for kind in ["batch", "service"] {
        let group = json!({"Tasks": [migrate, idle_task()], "Update": null});
        server.submit(&with(job(kind, 1, group), json!({"Type": kind})));
        let words = format!("{kind}.app[0] waits for its prestart task migrate");
        until(&words, || {
            let run = console.run(&["check", "--no-consul", "--settle", "0s"]);
            run.code == 3 && run.out.lines().next().unwrap().contains(&words)
        });
        let alone = console.run(&["check", kind, "--settle", "0s"]);
        assert_eq!(alone.code, 3, "{}", alone.said);
        server.delete(&format!("job/{kind}"));
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_canary_that_fails_its_check_names_its_version_and_so_does_the_job_once_it_is_failed_by_hand() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = lab.client("worker", &[&server], using(&consul));
    server.run(&job("web", 1, checked("consul", 0, &lab.directory.path().join("fault"))));
    let deaf = json!({
        "Services": [with(service("web", "consul"), tcp_check("alive"))], "Update": {"Canary": 1, "HealthyDeadline": 5 * SECOND},
    });
    server.submit(&job("web", 1, deaf));
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url);
    assert_eq!(console.why("web", &["version 1 of web.app is unhealthy"]).json["health"], "degraded");
    assert!(!console.run(&["check", "web", "--wait", "5s"]).out.contains("await promotion"));
    server.put(&format!("deployment/fail/{}", server.deployment("web", 1, "running")), &Value::Null);
    until("the canary to stop", || server.running("web").len() == 1);
    let stuck = console.check(&[]).only("deployment-stuck");
    assert!(stuck["severity"] == "warning" && text(&stuck["summary"]).contains("version 1 was failed by hand"));
}
