//! One definition of health, and the rule that catches any shortfall.

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{SECOND, checked, idle_task, job, service, task, with};
use crate::support::lab::{Lab, using};
use crate::support::{eventually, items, text, until};

const RULE: &str = "group-unhealthy";

fn sidecar() -> Value {
    with(task("proxy", "exec sleep 600"), json!({"Lifecycle": {"Hook": "prestart", "Sidecar": true}}))
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn an_outage_is_never_ok_and_is_one_finding_through_crashes_and_reschedules() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = lab.client("worker", &[&server], using(&consul));
    let fault = lab.directory.path().join("fault");
    let policies = json!({
        "RestartPolicy": {"Attempts": 1, "Delay": 3 * SECOND, "Interval": 600 * SECOND, "Mode": "fail"},
        "ReschedulePolicy": {"Delay": 5 * SECOND, "DelayFunction": "constant", "Unlimited": true},
    });
    server.run(&job("web", 2, with(checked("consul", 1, &fault), policies)));
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url);
    let watch = console.watch(&[]);

    std::fs::write(&fault, "").unwrap();
    until("both to crash", || server.running("web").is_empty());
    assert_ne!(console.check(&["--settle", "0s"]).code, 0);
    assert_eq!(watch.until("confirmed", RULE, "is down")["severity"], "critical");
    until("two rounds of reschedules", || items(&server.get("job/web/allocations")).len() >= 6);
    assert!(watch.findings("cleared").all(|finding| finding["rule"] != RULE));

    std::fs::remove_file(&fault).unwrap();
    watch.until("cleared", RULE, "web");
    assert_eq!(watch.findings("confirmed").filter(|finding| finding["rule"] == RULE).count(), 1);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn jobs_that_cannot_start_or_find_no_place_count_as_wanted_and_quote_the_reason_without_secrets() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let console = Console::at(&server.url).impatient(&[RULE]);
    let watch = console.watch(&["--record", "all.rec"]);
    let submit = |name: &str, count, task: Value| {
        server.submit(&job(name, count, json!({"Tasks": [task], "Update": {"MaxParallel": 0}})));
    };
    submit("typo", 1, with(idle_task(), json!({"Config": {"argz": []}})));
    submit("secret", 1, with(idle_task(), json!({"Config": {"command": "mysql -u root -phunter2"}})));
    submit("wide", 3, with(idle_task(), json!({"Resources": {"CPU": 8000}})));
    let tagged = with(
        service("door", "nomad"),
        json!({"Tags": ["traefik.http.middlewares.a.basicauth.users=me:$apr1$hunter2$abcdefgh"]}),
    );
    server.submit(&job("door", 1, json!({"Services": [tagged]})));

    assert!(text(&watch.until("confirmed", RULE, "typo")["summary"]).contains("argz"));
    assert!(text(&watch.until("confirmed", RULE, "secret")["summary"]).contains("mysql"));
    until("a registration", || !server.registrations("door", "default").is_empty());
    let counts = json!({"running": 3, "healthy": 3, "unknown": 0, "wanted": 6});
    until("healthy of wanted", || console.check(&["--settle", "0s"]).json["regions"][0]["allocations"] == counts);
    assert!(console.run(&["check", "--settle", "0s"]).out.contains(" 3/6 "));

    let recorded = eventually("the tag in the recording", || {
        Some(console.recording("all.rec")).filter(|all| all.contains("basicauth"))
    });
    let report = console.run(&["report", "--from", "all.rec"]).said;
    assert!(
        [recorded, report, watch.0.lines().concat()]
            .iter()
            .all(|text| text.contains("mysql") && !text.contains("hunter2"))
    );
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_sidecar_alone_is_not_healthy_in_a_table_or_a_plan() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let fault = lab.directory.path().join("fault");
    let script = format!("while [ ! -e {} -o $NOMAD_ALLOC_INDEX = 0 ]; do sleep 1; done; exit 1", fault.display());
    let slow = json!({"Attempts": 9, "Delay": 600 * SECOND, "Interval": 86_400 * SECOND, "Mode": "delay"});
    let allocations =
        server.run(&job("api", 2, json!({"Tasks": [sidecar(), task("main", &script)], "RestartPolicy": slow})));
    std::fs::write(&fault, "").unwrap();
    let console = Console::at(&server.url);
    let counts = json!({"running": 2, "healthy": 1, "unknown": 0, "wanted": 2});
    until("one of two", || console.check(&["--settle", "0s"]).json["regions"][0]["allocations"] == counts);
    let plan = |number: usize| console.run(&["act", "restart", &text(&allocations[number]["ID"]), "--dry-run"]).out;
    assert!(plan(0).contains("last healthy instance") && !plan(1).contains("last healthy instance"));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_check_that_is_red_by_design_and_a_poststop_task_raise_nothing() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = lab.client("worker", &[&server], using(&consul));
    let check =
        json!({"Name": "is-primary", "Type": "tcp", "Interval": SECOND, "Timeout": SECOND, "OnUpdate": "ignore"});
    let standby = with(service("standby", "consul"), json!({"Checks": [check], "OnUpdate": "ignore"}));
    server.run(&job("standby", 1, json!({"Services": [standby]})));
    let upload = with(task("upload", "exec sleep 600"), json!({"Lifecycle": {"Hook": "poststop"}}));
    let phases = json!({"Tasks": [sidecar(), task("main", "sleep 1"), upload], "Services": [service("etl", "nomad")], "Update": null});
    server.submit(&with(job("etl", 1, phases), json!({"Type": "batch"})));
    until("the poststop task", || {
        server.running("etl").iter().any(|each| each["TaskStates"]["upload"]["State"] == "running")
    });
    until("the client's own check", || consul.peek("health/checks/nomad-client")[0]["Status"] == "passing");
    assert!(consul.get("health/checks/standby").to_string().contains("critical"));
    let report = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url).check(&["--settle", "0s"]);
    assert_eq!(
        (&report.json["findings"], &report.json["regions"][0]["allocations"]["healthy"]),
        (&json!([]), &json!(2))
    );
}
