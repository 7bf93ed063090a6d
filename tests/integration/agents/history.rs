//! A console that is opened after the incident, with a recorder in the cluster or a recording on its machine.

use serde_json::json;

use super::access::{bootstrap, token};
use crate::support::console::{BINARY, Console};
use crate::support::jobs::redis;
use crate::support::lab::{Lab, http};
use crate::support::pty::Terminal;
use crate::support::{eventually, text, until};

#[test]
#[ignore = "needs real agents: run tests/run"]
fn the_shipped_recorder_works_by_its_identity_and_its_history_outlasts_its_restart() {
    let (lab, acl) = (Lab::new(), json!({"acl": {"enabled": true}}));
    let server = lab.region("east", 1, None, &acl).remove(0);
    bootstrap(&server);
    let _worker = lab.client("worker", &[&server], acl);
    server.run(&redis());
    let cli = |line: &str| {
        server.cli(concat!(env!("CARGO_MANIFEST_DIR"), "/assets").as_ref(), &line.split(' ').collect::<Vec<_>>());
    };
    cli("acl policy apply -namespace default -job nomadscope nomadscope nomad-read-only.hcl");
    cli(&format!(
        "job run -detach -var binary={BINARY} -var nomad_address={} -var driver=raw_exec nomadscope.nomad.hcl",
        server.url
    ));
    let entry = eventually("its registration", || server.registrations("nomadscope", "default").pop());
    let url = format!("http://{}:{}/metrics", text(&entry["Address"]), entry["Port"]);
    let metrics =
        || http().build().unwrap().get(&url).send().and_then(reqwest::blocking::Response::text).unwrap_or_default();
    until("its first read", || metrics().contains("nomadscope_sees_everything 1"));
    let lost = server.lose("cache", "default");
    until("the finding", || {
        metrics()
            .contains(r#"nomadscope_findings{cluster="default",provider="nomad",region="east",rule="service-missing""#)
    });
    let reader = token(&server, "reader", include_str!("../../../assets/nomad-read-only.hcl"));
    let console = Console::at(&server.url).with("NOMAD_TOKEN", &reader);
    // A rewind is exact to about a second, so the finding has to last longer than that.
    std::thread::sleep(std::time::Duration::from_secs(3));
    server.put(&format!("client/allocation/{lost}/restart"), &json!({}));
    until("the finding to clear", || !metrics().contains("nomadscope_findings{"));
    let report = || console.run(&["report", "--since", "1h", "--settle", "0s"]).out;
    until("its end on disk", || report().contains(", ended: "));
    server.put(&format!("client/allocation/{}/restart", text(&entry["AllocID"])), &json!({}));
    assert!(report().contains(", ended: "), "a recorder that is restarting still has its file");
    until("its second session", || metrics().contains("nomadscope_sees_everything 1"));

    let said = report();
    assert!(said.contains("`service-missing` in east") && said.contains(&lost[..8]), "{said}");
    assert!(said.contains("Nothing recorded east from"), "the time before the recorder is a gap: {said}");
    let why = console.run(&["why", "redis"]).out;
    assert!(why.contains("Earlier") && why.contains("service-missing for "), "{why}");
    let mut terminal = Terminal::open(&console, &["--no-record"], 120, 30);
    terminal
        .press(":timeline\r")
        .shows(&["cleared service-missing: cache"])
        .press("/service-missing: cache !cleared\r");
    until("the finding's beginning alone", || !terminal.screen().contains("cleared service-missing"));
    terminal.press("T:incidents\r").shows(&["PAST", "WHY service-missing", "cache has 2 of 3 registrations"]);

    let narrow = token(
        &server,
        "narrow",
        "namespace \"*\" { capabilities = [\"list-jobs\", \"read-job\"] }\nnode { policy = \"read\" }",
    );
    let said =
        Console::at(&server.url).with("NOMAD_TOKEN", &narrow).run(&["report", "--since", "1h", "--settle", "0s"]).out;
    assert!(said.contains("No history from the recorder nomadscope") && said.contains("read-fs"), "{said}");
}
