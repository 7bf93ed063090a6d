//! What users make their own: keys, commands, links, completion, and the config file's schema.

use serde_json::json;

use crate::support::console::Console;
use crate::support::jobs::{SECOND, job, service, task, with};
use crate::support::lab::{Lab, program};
use crate::support::mock::Relay;
use crate::support::pty::Terminal;

const CONFIG: &str = r#"
[keys]
why = "ctrl-w"
actions = ["A", "f2"]

[[command]]
name = "runbook"
key = "b"
needs = ["job"]
harmless = true
run = 'printf "%s|%s|%s" "$NOMADSCOPE_JOB" "$NOMADSCOPE_REGION" "${NOMADSCOPE_SERVER-unset}" > seen'

[[command]]
name = "flush"
key = "Z"
run = 'echo flushing; sleep 600'
"#;

#[test]
#[ignore = "needs real agents: run tests/run"]
fn keys_commands_and_links_are_the_users_own() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let (name, url) = ("a;touch${IFS}b", "https://grafana.example/d/1?var-job=a");
    let retrying = json!({"Attempts": 100, "Delay": 5 * SECOND, "Interval": 3600 * SECOND, "Mode": "delay"});
    let crashing = job(name, 1, json!({"Tasks": [task("main", "exit 3")], "RestartPolicy": retrying}));
    server.submit(&with(
        crashing,
        json!({"UI": {"Links": [{"Label": "Graphs", "URL": format!("{url}&token=hunter2")}]}}),
    ));
    let console = Console::at(&server.url).configured(CONFIG).with("NOMADSCOPE_SERVER", "inherited");

    let mut terminal = Terminal::open(&console, &[], 160, 50);
    terminal.shows(&["b runbook", "ctrl-w why", "A actions"]);
    if !server.is_older_than(&[1, 8]) {
        terminal.shows(&["Graphs", &format!("{url}&token=•••")]);
    }
    terminal.press("b").shows(&["runbook ended with exit status: 0"]);
    let seen = std::fs::read_to_string(console.home().join("seen")).unwrap();
    assert!(
        seen.starts_with(&format!("{name}|")) && seen.ends_with("|unset") && !console.home().join("b").exists(),
        "{seen}"
    );
    terminal.press("Z").shows(&["run flush on"]).press("no\r").shows(&["flush was not run"]);
    terminal.press("Zyes\r").shows(&["flushing"]).press("\x03").shows(&["flush ended with signal"]);
    terminal.press("?").shows(&["Your commands", "A f2"]).press("qq").ends_restored();

    let mut terminal = Terminal::open(&console, &["--read-only"], 160, 50);
    terminal.shows(&["b runbook"]).press("Z").shows(&["this is read-only, and flush is not marked as harmless"]);
    assert!(!terminal.screen().contains("Z flush"));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn the_shell_completes_names_and_does_not_wait_for_a_cluster_that_hangs() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&job("web", 1, json!({"Services": [service("web-http", "nomad")]})));
    server.submit(&job("w$(id)", 0, json!({})));
    let complete = |address: &str, words: &str| {
        let line = format!(
            r#"source <(nomadscope completions bash); COMP_WORDS=(nomadscope {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _clap_complete_nomadscope nomadscope "${{COMP_WORDS[-1]}}"; echo "${{COMPREPLY[*]}}""#
        );
        Console::at(address).shell(&line).out.trim().to_owned()
    };
    crate::support::until("the names", || complete(&server.url, "why w") == "web web-http worker");
    assert_eq!([complete(&server.url, "act drain w"), complete(&server.url, "resy")], ["worker", "resync"]);
    assert_eq!(complete(&server.url, "why --address = elsewhere w"), "");
    let hanging = Relay::to(&server.url);
    hanging.script().delayed = Some(("GET", std::time::Duration::from_hours(1)));
    assert_eq!(complete(&hanging.url, "why w"), "");
}

#[test]
#[ignore = "needs Python's jsonschema: run tests/run"]
fn the_schema_takes_what_the_program_takes() {
    let console = Console::new();
    console.write("schema.json", &console.run(&["schema"]).out);
    let is_valid = |config: &str| {
        let script = "import json, jsonschema, sys, tomllib; jsonschema.validate(tomllib.loads(sys.argv[1]), json.load(open('schema.json')))";
        console.run_program(&program("NOMADSCOPE_TEST_PYTHON"), &["-c", script, config]).code == 0
    };
    assert!(
        [CONFIG, include_str!("../../../assets/config.toml"), include_str!("../../samples/config-v1.toml")]
            .into_iter()
            .all(is_valid)
    );
    assert!(
        !["[keys]\nlog = 'L'", "[rules.no-lead]", "notify = 'loud'", "[[cluster]]\ntoken = 'a'"]
            .into_iter()
            .any(is_valid)
    );
}
