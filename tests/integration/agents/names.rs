//! Jobs whose names look like the syntax of a target, or like a path of the API.

use serde_json::json;

use crate::support::console::Console;
use crate::support::jobs::job;
use crate::support::lab::Lab;

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_job_of_any_name_is_a_target_and_a_cluster_that_is_away_is_said_to_be_so_first() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let names = ["web@east", "job:foo", "[br]", "team/summary"];
    for name in names.iter().chain(&["web", "foo", "team"]) {
        server.run(&job(name, 1, json!({})));
    }
    let console = Console::at(&server.url);
    for name in names {
        assert!(console.run(&["check", name]).out.starts_with(&format!("OK: {name} is healthy")), "{name}");
        assert_eq!(console.why(name, &[]).json["target"]["name"], name);
        console.applies(&["act", "stop", name]);
        assert!(server.running(name).is_empty());
    }
    assert_eq!(["web", "foo", "team"].map(|name| server.running(name).len()), [1; 3]);
    server.kill();
    let away = console.run(&["why", "web"]);
    assert!(away.code == 3 && away.said.starts_with("nomadscope: the cluster cannot be read"), "{}", away.said);
}
