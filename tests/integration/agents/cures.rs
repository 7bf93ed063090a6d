//! Waits, the broker, deployments, a job's own actions and intentions, on real agents.

use serde_json::json;

use crate::support::console::Console;
use crate::support::jobs::{SECOND, idle_task, job, task, with};
use crate::support::lab::Lab;
use crate::support::{items, until};

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_restart_delay_and_a_reschedule_delay_are_shown_and_ended() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let fault = lab.directory.path().join("fault");
    let main = task("main", &format!("until [ -e {} ]; do sleep 0.2; done; exit 1", fault.display()));
    let restarts = |mode| json!({"Attempts": 1, "Delay": SECOND, "Interval": 600 * SECOND, "Mode": mode});
    let reschedules = json!({"Delay": 600 * SECOND, "DelayFunction": "constant", "Unlimited": true});
    for mode in ["delay", "fail"] {
        server.run(&job(
            mode,
            2,
            json!({"Tasks": [main], "RestartPolicy": restarts(mode), "ReschedulePolicy": reschedules}),
        ));
    }
    std::fs::write(&fault, "").unwrap();
    let console = Console::at(&server.url);
    for name in ["delay", "fail"] {
        until("both to wait", || console.run(&["why", name]).out.contains(&format!("for 2 allocations of {name}")));
        assert!(console.why(name, &[]).json["next_try"].is_string());
    }
    std::fs::remove_file(&fault).unwrap();

    let said = console.applies(&["act", "restart-job", "delay"]);
    assert!(said.contains("does not restart a task that waits") && said.contains("local files are lost"), "{said}");
    assert!(console.applies(&["act", "retry", "fail"]).contains("replaces 2 failed allocations"));
    assert_eq!([server.running("delay").len(), server.running("fail").len()], [2, 2]);
    console.refuses(&["act", "retry", "fail", "--dry-run"], "no allocation of fail waits");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn the_broker_and_a_deployment_are_resumed_and_a_jobs_action_is_run() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let (console, path) = (Console::at(&server.url), "operator/scheduler/configuration");
    console.refuses(&["act", "resume-broker", "--dry-run"], "is not paused");
    server.put(path, &json!({"PauseEvalBroker": true, "SchedulerAlgorithm": "spread"}));
    let action = json!({"Name": "flush", "Command": "/bin/sh", "Args": ["-c", "echo flushed with $PASSWORD"]});
    let main = with(idle_task(), json!({"Actions": [action], "Env": {"PASSWORD": "hunter2-x9"}}));
    server.submit(&job("cache", 1, json!({"Tasks": [main], "Update": {"MinHealthyTime": 200 * SECOND}})));

    assert!(console.applies(&["act", "resume-broker"]).contains("1 evaluation"));
    assert_eq!(server.get(path)["SchedulerConfig"]["SchedulerAlgorithm"], "spread");
    until("the job", || server.running("cache").len() == 1);
    assert!(console.applies(&["act", "pause-deployment", "cache"]).contains("resume-deployment"));
    server.deployment("cache", 0, "paused");
    console.applies(&["act", "resume-deployment", "cache"]);
    server.deployment("cache", 0, "running");

    if server.is_older_than(&[1, 7]) {
        return console.refuses(&["act", "run-action", "cache", "flush", "--dry-run"], "action");
    }
    console.refuses(&["act", "run-action", "cache", "flash", "--dry-run"], "has such an action");
    let said = console.applies(&["act", "run-action", "cache", "flush"]);
    assert!(said.contains("flushed with •••") && !said.contains("hunter2"), "{said}");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn an_intention_is_changed_added_and_removed() {
    let lab = Lab::new();
    let consul = lab.consul("consul", json!({"server": true, "bootstrap_expect": 1, "connect": {"enabled": true}}));
    let deny = |source| json!({"SourceName": source, "DestinationName": "db", "SourceType": "consul", "Action": "deny", "Description": "INC-7"});
    until("an intention", || consul.try_call("POST", "connect/intentions", &deny("web")).is_ok());
    consul.try_call("POST", "connect/intentions", &deny("*")).unwrap();
    let console = Console::new().with("CONSUL_HTTP_ADDR", &consul.url);
    let is_allowed =
        |source| consul.get(&format!("connect/intentions/check?source={source}&destination=db"))["Allowed"] == true;

    console.applies(&["act", "allow-calls", "web", "db"]);
    console.applies(&["act", "allow-calls", "api", "db"]);
    assert!(is_allowed("web") && is_allowed("api") && !is_allowed("other"));
    assert!(
        items(&consul.get("connect/intentions"))
            .iter()
            .any(|each| each["SourceName"] == "web" && each["Description"] == "INC-7")
    );
    assert!(console.applies(&["act", "remove-intention", "web", "db"]).contains("* => db decides"));
    assert!(!is_allowed("web"));
}
