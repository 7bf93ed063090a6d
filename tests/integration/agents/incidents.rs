//! One outage is one incident on real agents: one alert, one mute, and a repair that is aimed at its cause.

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{SECOND, job, service, task, with};
use crate::support::lab::Lab;
use crate::support::{items, text, until};

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_stopped_database_is_one_incident_from_its_alert_to_its_repair() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&job("orders-db", 1, json!({"Services": [service("orders-db", "nomad")]})));
    let template = json!({"DestPath": "local/db", "EmbeddedTmpl": "{{ range nomadService \"orders-db\" }}up{{ end }}", "ChangeMode": "noop"});
    let script = "while grep -q up local/db; do sleep 0.2; done; echo 'Abfrage fehlgeschlagen' >&2; exit 1";
    let retrying = json!({"Attempts": 100, "Delay": 2 * SECOND, "Interval": 3600 * SECOND, "Mode": "delay"});
    for name in ["api", "billing"] {
        let main = with(task("main", script), json!({"Templates": [template]}));
        server.run(&job(name, 2, json!({"Tasks": [main], "RestartPolicy": retrying})));
    }
    // A config of the last release may name a rule that is gone.
    let console = Console::at(&server.url).configured("[rules.job-under-replicated]\nenabled = false");
    let alerts = console.home().join("alerts");
    let watch = console.watch(&["--on-incident", &format!("cat >> {}", alerts.display())]);
    server.delete("job/orders-db");
    watch.until("confirmed", "group-unhealthy", "api.app is down");
    watch.until("confirmed", "group-unhealthy", "billing.app is down");

    let report = console.check(&[]);
    let [incident] = items(&report.json["incidents"]) else { panic!("{:#}", report.json) };
    assert!(text(&incident["title"]).starts_with("orders-db is stopped"), "{incident:#}");
    let mute = |target: &str, length: &str| {
        assert_eq!(console.run(&["mute", target, "--for", length, "--reason", "INC-7"]).code, 0);
    };
    mute("api", "1h");
    let partly = console.check(&[]);
    assert!(partly.code == 2 && !partly.json["findings"].to_string().contains("api.app"), "{:#}", partly.json);
    mute("api", "0");

    // Its id may differ from that in `check`: this console saw the symptoms before their cause.
    let [opened] = &watch.events("incident_opened")[..] else { panic!("not one alert") };
    assert!(text(&opened["incident"]["title"]).starts_with("orders-db is stopped"), "{opened:#}");
    let arguments: Vec<String> = items(&incident["repair"]["arguments"]).iter().map(text).collect();
    console.applies(&["act"].into_iter().chain(arguments.iter().map(String::as_str)).collect::<Vec<_>>());
    console.why("billing", &["2 of 2 healthy"]);
    assert_eq!(watch.events("incident_opened").len(), 1);
    until("the hook", || std::fs::read_to_string(&alerts).is_ok_and(|lines| lines.ends_with('\n')));
    let first: Value = serde_json::from_str(std::fs::read_to_string(&alerts).unwrap().lines().next().unwrap()).unwrap();
    assert_eq!((&first["event"], &first["incident"]["cluster"]), (&json!("incident_opened"), &json!("default")));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn another_console_mutes_an_incident_by_the_id_that_its_alert_gave() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let console = Console::at(&server.url);
    let watch = console.watch(&[]);
    let retrying = json!({"Attempts": 100, "Delay": SECOND, "Interval": 3600 * SECOND, "Mode": "delay"});
    server.submit(&job("crasher", 2, json!({"Tasks": [task("main", "exit 3")], "RestartPolicy": retrying})));
    until("the alert", || !watch.events("incident_opened").is_empty());
    let id = text(&watch.events("incident_opened")[0]["incident"]["id"]);
    assert!(!console.run(&["mute", &id, "--for", "1h", "--reason", "INC-7"]).said.contains("warning"));
    until("a second rule", || {
        console.check(&["--settle", "0s"]).json["muted"].to_string().contains("task-restart-loop")
    });
    assert_eq!(items(&console.check(&["--settle", "0s"]).json["findings"]), [] as [Value; 0]);
}
