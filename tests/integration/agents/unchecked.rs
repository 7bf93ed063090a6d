//! What no health check shows: logs, use, changes, and a connection from inside.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{job, rendering, task, with};
use crate::support::lab::{Lab, using};
use crate::support::pty::Terminal;
use crate::support::{eventually, items, text, until};

fn answer(console: &Console, arguments: &[&str]) -> Value {
    let run = console.run(&[arguments, &["-o", "json"]].concat());
    serde_json::from_str(&run.out).expect(&run.said)
}

#[test]
#[ignore = "needs Nomad: run tests/run"]
fn what_one_healthy_instance_logs_is_noticed_and_a_missing_figure_is_never_zero() {
    let lab = Lab::new();
    let server = lab.server();
    let _plain = lab.client("plain", &[&server], json!({"telemetry": {"publish_allocation_metrics": false}}));
    let _measuring = lab.client("measuring", &[&server], json!({"telemetry": {"publish_allocation_metrics": true}}));
    let console = Console::at(&server.url);
    let fault = console.home().join("fault");
    let script = format!(
        "while sleep 0.2; do echo \"ERROR no favicon, request $((n += 1))\"; cat {}-$NOMAD_ALLOC_INDEX 2>/dev/null || true; done",
        fault.display()
    );
    let tasks = [with(task("main", &script), json!({"Env": {"API_KEY": "made-up-key-4711"}}))];
    let running = server.run(&job("tiles", 2, json!({"Tasks": tasks, "Constraints": [{"Operand": "distinct_hosts"}]})));
    let sick = text(&running.iter().find(|each| each["Name"] == "tiles.app[1]").unwrap()["ID"]);
    console.write("fault-1", "tile is odd, says made-up-key-4711\n");

    let why = console.why("tiles", &["in 1 of 2 instances"]);
    let first = &why.json["observations"][0];
    assert_eq!((why.code, &first["allocations"], &first["line"]), (0, &json!([sick]), &json!("tile is odd, says •••")));
    assert_eq!(items(&why.json["observations"]).len(), 1, "{}", why.json);

    let top = eventually("a figure", || {
        Some(answer(&console, &["top", "tiles"])).filter(|top| top["rows"][0]["memory"]["used"].is_u64())
    });
    assert_eq!((&top["rows"][0]["memory"]["reserved"], items(&top["rows"]).len()), (&json!(32), 2));
    // Older clients measure whether or not they publish.
    if !server.is_older_than(&[1, 10]) {
        assert_eq!((&top["rows"][1]["node"], &top["rows"][1]["cpu"]["used"]), (&json!("plain"), &Value::Null));
        for said in [top["missing"].to_string(), console.run(&["doctor"]).out] {
            assert!(said.contains("plain: its client") && said.contains("publish_allocation_metrics"), "{said}");
        }
    }

    let listener = TcpListener::bind(format!("{}:0", server.ip)).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    assert!(console.applies(&["act", "test-connection", &sick, &address]).contains("accepts connections"));
    drop(listener);
    assert!(console.applies(&["act", "test-connection", &sick, &address]).contains("refuses connections"));
    console.refuses(&["act", "test-connection", &sick, "$(reboot):80", "--dry-run"], "is not a HOST:PORT");

    let mut terminal = Terminal::open(&console, &[], 140, 40);
    terminal.shows(&["east"]).press(":top\r").shows(&["TOP", "MB USED", "tiles.app[1]", "/32"]);
    terminal.press(&format!("@{}\r", &sick[..8])).shows(&["ALLOCATION"]).press("l").shows(&["tile is odd"]);
    terminal.press("P").shows(&["PATTERNS", "2 patterns"]);
}

#[test]
#[ignore = "needs Nomad and Consul: run tests/run"]
fn changes_lists_what_was_written_outside_the_job_with_its_message_and_its_author() {
    let lab = Lab::new();
    let consul = lab.consul_server();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], using(&consul));
    let _spare = lab.client("spare", &[&server], json!({"datacenter": "dc2"}));
    until("a key", || consul.try_call("PUT", "kv/shop/mode", &json!("made-up-value")).is_ok());
    consul.put("kv/shop/size", &json!(1));
    let mut reader = rendering(r#"{{ key "shop/mode" }} {{ key "shop/size" }}"#);
    reader["Templates"][0]["Wait"] = json!({"Min": 1_000_000, "Max": 1_000_000_000});
    server.run(&job("shop", 1, json!({"Tasks": [reader]})));
    server.run(&job("other", 1, json!({})));
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url);

    consul.put("kv/shop/mode", &json!("made-up-other-value"));
    let scaling = json!({"Count": 2, "Target": {"Group": "app"}, "Message": "queue is long"});
    server.put("job/shop/scale", &scaling);
    let drain = json!({"DrainSpec": {"Deadline": 0}, "Meta": {"message": "new kernel"}});
    server.put(&format!("node/{}/drain", text(&server.node("spare")["ID"])), &drain);
    let intention = json!({"SourceName": "*", "DestinationName": "stock", "Action": "deny", "SourceType": "consul"});
    consul.try_call("POST", "connect/intentions", &intention).unwrap();
    let has_variables =
        server.try_call("PUT", "var/shared/db", &json!({"Items": {"password": "made-up-value"}})).is_ok();
    assert_eq!(has_variables, !server.is_older_than(&[1, 4]));
    console.applies(&["act", "stop", "other"]);

    let listed = |arguments: &[&str]| {
        let all = answer(&console, &[&["changes"], arguments].concat());
        assert!(!all.to_string().contains("made-up"), "{all}");
        let line = |change: &Value| {
            format!("{} {} {}", text(&change["kind"]), change["by"].is_string(), text(&change["summary"]))
        };
        items(&all["changes"]).iter().map(line).collect::<Vec<_>>()
    };
    let all = eventually("the key", || Some(listed(&[])).filter(|all| all.iter().any(|line| line.starts_with("key"))));
    let mut expected = vec![
        "key false the Consul key shop/mode was written",
        "scale false shop version 1 scaled app from 1 to 2: queue is long",
        "node false spare: a drain began: new kernel",
        "intention false an intention that denies calls from * to stock was written",
    ];
    expected.extend(
        has_variables
            .then_some(["variable false the variable shared/db was created", "stop true other version 1 stopped it"])
            .into_iter()
            .flatten(),
    );
    for line in expected {
        assert_eq!(all.iter().filter(|own| own.starts_with(line)).count(), 1, "{line} in {all:#?}");
    }
    let mut kinds: Vec<String> = listed(&["shop"]).iter().map(|line| line.split(' ').next().unwrap().into()).collect();
    kinds.sort();
    assert_eq!(kinds, ["key", "scale", "version"]);
}
