//! What a job gives its tasks reaches nothing that the console prints or stores by itself.

use std::net::TcpListener;

use serde_json::json;

use super::access::{bootstrap, token};
use crate::support::console::Console;
use crate::support::jobs::{idle_task, job, one_try, task, with};
use crate::support::lab::Lab;
use crate::support::pty::Terminal;
use crate::support::{text, until};

#[track_caller]
fn assert_hides(shown: &str, secrets: &[&str]) {
    assert_eq!(secrets.iter().find(|secret| shown.contains(*secret)), None, "{shown}");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_value_in_nomads_message_about_a_download_reaches_no_output_and_no_recording() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let console = Console::at(&server.url);
    let watch = console.watch(&["--record", "night.nsr"]);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let source = format!("http://{address}/builds/${{X}}/${{NOMAD_META_channel}}/app.tgz");
    let main = with(idle_task(), json!({"Env": {"X": "kq7fern"}, "Artifacts": [{"GetterSource": source}]}));
    let group = with(one_try(""), json!({"Tasks": [main], "Meta": {"channel": "zt4moss"}}));
    server.submit(&job("shop", 1, group));

    let why = console.why("shop", &["download", &address, "builds", "app.tgz"]);
    assert!(server.get("job/shop/allocations").to_string().contains("kq7fern"), "Nomad itself quotes it");
    until("watch to quote it", || watch.0.lines().concat().contains("app.tgz"));
    until("the recording to hold it", || console.recording("night.nsr").contains("app.tgz"));
    let report = console.run(&["report"]).said;
    assert!(report.contains("app.tgz"), "{report}");
    let check = console.check(&[]).json.to_string();
    for shown in [why.json.to_string(), check, report, watch.0.lines().concat(), console.recording("night.nsr")] {
        assert_hides(&shown, &["kq7fern", "zt4moss"]);
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn variables_and_arguments_are_masked_in_quotes_and_files_whether_or_not_the_token_may_read_them() {
    let lab = Lab::new();
    let acl = json!({"acl": {"enabled": true}});
    let server = lab.region("east", 1, None, &acl).remove(0);
    bootstrap(&server);
    if server.is_older_than(&[1, 4]) {
        return eprintln!("Nomad 1.3 has no variables");
    }
    let _worker = lab.client("worker", &[&server], acl);
    server.put("var/nomad/jobs/shop", &json!({"Items": {"a": "wr5plum", "db_pass": "heron"}}));
    let template = r#"{{ with nomadVar "nomad/jobs/shop" }}A={{ .a }}
DB_PASSWORD={{ .db_pass }}{{ end }}
CACHE=true"#;
    let fault = lab.directory.path().join("fault");
    let script = format!(
        "while [ ! -e {} ]; do sleep 0.2; done
         echo \"FATAL: orders-db at 10.0.0.7:5432 refused $A and $1, also with curl -u a:$DB_PASSWORD\" >&2; exit 1",
        fault.display()
    );
    let main = with(
        task("main", ""),
        json!({
            "Config": {"args": ["-c", script, "sh", "vb3kelp"]},
            "Templates": [{"DestPath": "local/app.env", "EmbeddedTmpl": template, "Envvars": true}],
        }),
    );
    let allocation = server.run(&job("shop", 1, with(one_try(""), json!({"Tasks": [main]})))).remove(0);
    let secrets = ["wr5plum", "heron", "vb3kelp"];

    let console = Console::at(&server.url).with("NOMAD_TOKEN", &server.token.borrow());
    let mut terminal = Terminal::open(&console, &[], 120, 40);
    terminal.shows(&["east"]).press(":jobs\r").shows(&["shop", "1/1"]);
    terminal.press(&format!("@{}\r", &text(&allocation["ID"])[..8])).shows(&["ALLOCATION shop.app[0]"]);
    terminal.press("f").shows(&["alloc/", "main/"]).press("j\r").shows(&["local/", "secrets/"]);
    terminal.press("\r").shows(&["app.env"]).press("\r").shows(&["DB_PASSWORD=•••", "CACHE=true"]);
    assert_hides(&terminal.screen(), &secrets);
    terminal.press("R").shows(&["DB_PASSWORD=heron", "A=wr5plum"]);

    std::fs::write(fault, "").unwrap();
    let readable = "orders-db at 10.0.0.7:5432 refused";
    let why = console.why("shop", &[readable]).json.to_string();
    assert!(!why.contains("by their shape"), "{why}");
    assert_hides(&why, &secrets);
    let rules = r#"namespace "*" { capabilities = ["list-jobs", "read-job", "read-logs"] } node { policy = "read" }"#;
    let reader = Console::at(&server.url).with("NOMAD_TOKEN", &token(&server, "reader", rules));
    assert_hides(&reader.why("shop", &[readable, "by their shape"]).json.to_string(), &secrets);
}
