//! Registrations as real jobs declare them: several under one name, long delays, leaders and log shippers.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{SECOND, idle_task, job, service, task, with};
use crate::support::lab::{Lab, using};
use crate::support::{text, until};

fn on_two_ports(name: &str, provider: &str) -> Value {
    let entry = |port| with(service(name, provider), json!({"PortLabel": port, "Tags": [port]}));
    json!({
        "Networks": [{"DynamicPorts": [{"Label": "http"}, {"Label": "http-admin"}]}],
        "Services": [entry("http"), entry("http-admin")],
        "ShutdownDelay": 600 * SECOND,
    })
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn only_the_lost_entry_is_blamed_and_a_long_shutdown_delay_does_not_hide_it() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = lab.client("worker", &[&server], using(&consul));
    let flag = lab.directory.path().join("retire");
    let leader =
        with(task("main", &format!("until [ -e {} ]; do sleep 0.3; done", flag.display())), json!({"Leader": true}));
    let hook = |name, hook, sidecar| {
        with(task(name, "exec sleep 600"), json!({"Lifecycle": {"Hook": hook, "Sidecar": sidecar}}))
    };
    let tasks = [leader, hook("shipper", "poststart", true), hook("upload", "poststop", false)];
    let batch = job("import", 1, json!({"Tasks": tasks, "Services": [service("import", "nomad")], "Update": null}));
    let own = with(idle_task(), json!({"Services": [service("metrics", "nomad")]}));
    let tagged = |tag| with(service("tagged", "nomad"), json!({"Tags": [tag]}));
    server.submit(&with(batch, json!({"Type": "batch"})));
    server.submit(&job("mesh", 2, on_two_ports("mesh", "consul")));
    server.submit(&job(
        "tagged",
        2,
        json!({"Services": [tagged("a")], "Tasks": [with(idle_task(), json!({"Services": [tagged("b")]}))]}),
    ));
    server.submit(&job("exporter", 2, json!({"Tasks": [own], "ShutdownDelay": 600 * SECOND})));
    server.run(&job("api", 2, on_two_ports("api", "nomad")));
    until("every registration", || {
        server.registrations("import", "default").len() == 1 && consul.instances("mesh").len() == 4
    });
    let watch = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url).watch(&[]);

    std::fs::write(&flag, "").unwrap();
    until("the leader to end", || server.registrations("import", "default").is_empty());
    std::thread::sleep(Duration::from_secs(12));
    assert_eq!(watch.alarms(), [""; 0]);

    let lose = |name: &str, suffix: &str| {
        let entries = server.registrations(name, "default");
        let id = entries.iter().map(|each| text(&each["ID"])).find(|id| id.ends_with(suffix)).unwrap();
        server.delete(&format!("service/{name}/{id}"));
        id
    };
    let mut deleted = [lose("api", "http-admin"), lose("metrics", "http"), lose("tagged", "main-tagged-http")];
    for id in &deleted {
        watch.until("confirmed", "service-missing", id);
    }
    let blamed = watch.findings("confirmed").filter(|each| text(&each["rule"]).starts_with("service-"));
    let mut blamed: Vec<_> = blamed.map(|each| text(&each["subject"]["service_id"])).collect();
    blamed.sort();
    blamed.dedup();
    deleted.sort();
    assert_eq!(blamed, deleted);
}
