//! The recorder, debug bundles, and the job that serves metrics.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::json;

use crate::support::console::{BINARY, Console};
use crate::support::jobs::{redis, with};
use crate::support::lab::{Lab, http};
use crate::support::pty::Terminal;
use crate::support::{eventually, text, until};

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_killed_recording_replays_and_the_dashboard_rewinds() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let mut job = redis();
    job["TaskGroups"][0]["Tasks"][0] = with(
        job["TaskGroups"][0]["Tasks"][0].take(),
        json!({"Env": {"PASSWORD": "hunter2"}, "Templates": [{"DestPath": "local/a", "EmbeddedTmpl": "hunter2 {{ nomadService \"cache\" }}"}]}),
    );
    job["TaskGroups"][0]["Tasks"][0]["Templates"][0]["ChangeMode"] = json!("noop");
    server.run(&job);
    let console = Console::at(&server.url).impatient(&["service-missing"]);
    let watch = console.watch(&["--record", "a.rec"]);
    let mut live = Terminal::open(&console, &[], 120, 30);
    live.shows(&["no alarms"]);
    std::thread::sleep(Duration::from_secs(3));
    let finding = watch.until("confirmed", "service-missing", &server.lose("cache", "default"));

    live.shows(&["1 warning"])
        .press(":timeline\r")
        .shows(&["service-missing: cache has 2 of 3"])
        .press("q[")
        .shows(&["PAST -"]);
    until("the moment before", || !live.press("[").screen().contains("1 warning"));
    live.press("X").shows(&["that needs the live cluster"]).press("p").shows(&["1 warning"]).press("L");
    until("the present", || !live.screen().contains("PAST"));
    live.press("E").shows(&["saved "]).press("q").ends_restored();

    until("the finding on disk", || console.check(&["--from", "a.rec"]).code == 1);
    drop(watch);
    server.kill();
    assert_eq!(console.check(&["--from", "a.rec"]).only("service-missing")["id"], finding["id"]);
    assert!(console.run(&["report", "--from", "a.rec"]).out.contains("open: cache has 2 of 3"));
    let (path, text) = (console.home().join("a.rec"), console.recording("a.rec"));
    assert!(text.contains("redis.app[0]") && !text.contains("hunter2"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    Terminal::open(&console, &["replay"], 100, 30)
        .shows(&["REPLAY at the end", "service-missing"])
        .press("q")
        .ends_restored();
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_debug_bundle_opens_packed_or_not_and_says_what_it_lacks() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&redis());
    server.put("operator/scheduler/configuration", &json!({"PauseEvalBroker": true}));
    let console = Console::new();
    for more in [&[][..], &["-output=unpacked"]] {
        // The command would otherwise look for Consul and Vault at their default addresses.
        let nowhere = [format!("-consul-http-addr={}:1", server.ip), format!("-vault-address=http://{}:1", server.ip)];
        let arguments =
            ["operator", "debug", "-duration=2s", "-interval=2s", "-pprof-duration=0s", &nowhere[0], &nowhere[1]];
        server.cli(console.home(), &[&arguments, more].concat());
    }
    let packed = std::fs::read_dir(console.home())
        .unwrap()
        .map(|entry| entry.unwrap().file_name().display().to_string())
        .find(|name| name.contains(".tar"));
    for bundle in [packed.unwrap(), "unpacked".into()] {
        let report = console.check(&["--from", &bundle]);
        let region = &report.json["regions"][0];
        assert_eq!(
            (report.code, &region["allocations"]["running"], &region["leader"]),
            (3, &json!(3), &json!(server.raft_address())),
            "{:#}",
            report.json
        );
        assert_eq!(report.json["findings"][0]["rule"], "eval-backlog");
        assert!(console.run(&["check", "--from", &bundle]).out.contains("partly read"));
        assert!(console.run(&["report", "--from", &bundle]).out.contains("the services are not in the bundle"));
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn the_shipped_job_serves_metrics() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&redis());
    let (binary, address) = (format!("binary={BINARY}"), format!("nomad_address={}", server.url));
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/nomadscope.nomad.hcl");
    server.cli(
        lab.directory.path(),
        &["job", "run", "-detach", "-var", &binary, "-var", &address, "-var", "driver=raw_exec", file],
    );
    let entry = eventually("its registration", || server.registrations("nomadscope", "default").pop());
    let url = format!("http://{}:{}/metrics", text(&entry["Address"]), entry["Port"]);
    let metrics =
        || http().build().unwrap().get(&url).send().and_then(reqwest::blocking::Response::text).unwrap_or_default();
    until("its first read", || metrics().contains("nomadscope_sees_everything 1"));
    server.lose("cache", "default");
    let line = r#"nomadscope_findings{cluster="default",provider="nomad",region="east",rule="service-missing",severity="warning"} 1"#;
    until("the finding", || metrics().contains(line));
    let page = metrics();
    for name in include_str!("../../../assets/alerts.yml").split("nomadscope_").skip(1) {
        let name: String =
            name.chars().take_while(|character| character.is_ascii_lowercase() || *character == '_').collect();
        assert!(page.contains(&format!("# TYPE nomadscope_{name} gauge")), "{name}");
    }
}
