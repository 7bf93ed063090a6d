//! Pages that are taken from the first screen to a verified repair, in the dashboard alone.

use std::time::Instant;

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{SECOND, job, service, task, with};
use crate::support::lab::{Agent, Lab, using};
use crate::support::pty::Terminal;
use crate::support::{items, until};

/// Counts the keys besides values and confirmations. With `--nocapture` it prints them, and the seconds.
pub struct Page {
    terminal: Terminal,
    name: &'static str,
    keys: usize,
    opened: Instant,
}

impl Page {
    #[track_caller]
    pub fn open(console: &Console, name: &'static str, first_screen: &[&str]) -> Self {
        let (opened, mut terminal) = (Instant::now(), Terminal::open(console, &[], 160, 50));
        terminal.shows(first_screen);
        Self { terminal, name, keys: 0, opened }
    }

    pub fn keys(&mut self, keys: &str) -> &mut Terminal {
        self.keys += keys.len();
        self.terminal.press(keys)
    }

    /// The first entry of the menu must be this one.
    #[track_caller]
    pub fn takes(&mut self, repair: &str) -> &mut Terminal {
        self.keys("X").shows(&[&format!("›{repair}"), "(recommended)"]);
        self.keys("\r")
    }

    #[track_caller]
    pub fn ends_with(&mut self, outcome: &[&str]) {
        self.terminal.shows(&["OUTCOME"]).shows(outcome);
        eprintln!("{}: {} keys, {} s", self.name, self.keys, self.opened.elapsed().as_secs());
        assert!(self.keys <= 10);
    }
}

/// Writes this text in place of what it is given.
pub fn editor_writing(console: Console, text: &str) -> Console {
    let file = console.write("edited", text);
    console.with("EDITOR", &format!("cp {}", file.display()))
}

/// It exits unless `source` renders as a number, and after its second exit Nomad waits ten minutes.
fn configured(name: &str, source: &str) -> Value {
    let script = "grep -qx '[0-9]*' local/pool || { echo 'FATAL: invalid pool size' >&2; exit 1; }; exec sleep 600";
    let file = json!({"DestPath": "local/pool", "EmbeddedTmpl": source, "Splay": SECOND});
    let restarts = json!({"Attempts": 1, "Delay": SECOND, "Interval": 600 * SECOND, "Mode": "delay"});
    job(
        name,
        2,
        json!({"Tasks": [with(task("main", script), json!({"Templates": [file]}))], "RestartPolicy": restarts}),
    )
}

fn until_all_wait(server: &Agent, name: &str) {
    let waits = |each: &Value| {
        items(&each["TaskStates"]["main"]["Events"])
            .iter()
            .any(|event| event["StartDelay"].as_u64() > Some(60 * SECOND))
    };
    until("both to wait", || items(&server.get(&format!("job/{name}/allocations"))).iter().all(waits));
}

/// So that the write is not taken for the first rendering.
fn settle() {
    std::thread::sleep(std::time::Duration::from_secs(4));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_wrong_variable_is_corrected_and_its_readers_are_tried_again() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    if server.is_older_than(&[1, 4]) {
        return Console::at(&server.url).refuses(&["act", "set-variable", "a", "b", "--dry-run"], "1.4");
    }
    let write =
        |size| server.put("var/nomad/jobs/checkout", &json!({"Items": {"password": "hunter2-x9", "pool": size}}));
    write("20");
    server.run(&configured("checkout", r#"{{ with nomadVar "nomad/jobs/checkout" }}{{ .pool }}{{ end }}"#));
    settle();
    write("2O");
    until_all_wait(&server, "checkout");
    let console = editor_writing(Console::at(&server.url), "7391\n");

    let mut page =
        Page::open(&console, "a wrong variable", &["nomad/jobs/checkout", "next try in 9m", "change an item"]);
    page.takes("change an item of the variable").shows(&["›password"]);
    page.keys("j\r")
        .shows(&["restarts in 2 allocations, all at once"])
        .confirm("pool")
        .shows(&["Enter plans to replace"]);
    page.keys("\r").shows(&["local files are lost"]).confirm("checkout");
    page.ends_with(&["DONE", "replace 2 allocations"]);
    assert_eq!(server.get("var/nomad/jobs/checkout")["Items"], json!({"password": "hunter2-x9", "pool": "7391"}));
    assert_eq!(server.running("checkout").len(), 2);

    let terminal = page.keys("q:variables\r").shows(&["VARIABLES", "nomad/jobs/checkout"]);
    terminal.press("\r").shows(&["pool = •••", "checkout.app, task main"]);
    assert!(!terminal.screen().contains("hunter2"));
    terminal.press("R").shows(&["hunter2-x9", "7391"]).press("\x03").ends_restored();
    let written = walkdir::WalkDir::new(console.home().join(".local")).into_iter().flatten();
    for file in written.filter(|each| each.file_type().is_file()) {
        let name = file.path().to_str().unwrap();
        let text = if file.path().extension().is_some_and(|own| own == "rec") {
            console.recording(name)
        } else {
            String::from_utf8_lossy(&std::fs::read(name).unwrap()).into()
        };
        assert!(!text.contains("hunter2") && !text.contains("\"7391\""), "{name}");
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_wrong_key_is_corrected_and_can_be_put_back() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = lab.client("worker", &[&server], using(&consul));
    let write = |value| consul.put("kv/mail/pool?flags=7", &value);
    write(json!(20));
    let mut mailer = configured("mailer", r#"{{ key "mail/pool" }}"#);
    mailer["TaskGroups"][0]["RestartPolicy"] =
        json!({"Attempts": 100, "Delay": 3 * SECOND, "Interval": 3600 * SECOND, "Mode": "delay"});
    server.run(&mailer);
    settle();
    write(json!("twenty"));
    let console = editor_writing(Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url), "25\r\n");
    console.why("mailer", &["set-key"]);

    let mut page = Page::open(&console, "a wrong key", &["mail/pool", "change the key"]);
    page.takes("change the key").confirm("pool");
    page.ends_with(&["DONE", "2 allocations of its readers stayed healthy"]);
    let value = || consul.raw("GET", "kv/mail/pool?raw", &Value::Null).unwrap();
    assert_eq!((value(), &consul.get("kv/mail/pool")[0]["Flags"]), (b"25".to_vec(), &json!(7)));

    page.keys("q:keys\r").shows(&["KEYS", "mail/pool", "mailer"]).press(":audit\ru").confirm("pool");
    until("the old value", || value() == b"\"twenty\"");
    assert!(!format!("{:?}", console.audit()).contains("twenty"));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_bad_canary_is_taken_back() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let restarts = json!({"Attempts": 100, "Delay": 2 * SECOND, "Interval": 3600 * SECOND, "Mode": "delay"});
    let release = |script| {
        job("search", 2, json!({"Tasks": [task("main", script)], "Update": {"Canary": 1}, "RestartPolicy": restarts}))
    };
    server.run(&release("exec sleep 600"));
    server.submit(&release("echo 'FATAL: unknown flag --shards' >&2; exit 2"));
    let console = Console::at(&server.url);
    console.why("search", &["act revert"]);

    let mut page = Page::open(&console, "a bad canary", &["version 1 of search fails", "revert to version 0"]);
    page.takes("revert to version 0").confirm("search");
    page.ends_with(&["HEALTHY"]);
    assert_eq!(server.running("search").len(), 2);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_bad_node_is_drained() {
    let lab = Lab::new();
    let server = lab.server();
    let _workers = ["worker-1", "worker-2"].map(|name| lab.client(name, &[&server], json!({})));
    let faults = lab.directory.path().display();
    let script = format!(
        "until [ -e {faults}/fault-$NODE ]; do sleep 0.3; done; echo 'ERROR: write: read-only file system' >&2; exit 1"
    );
    let main = with(task("main", &script), json!({"Env": {"NODE": "${node.unique.name}"}}));
    for name in ["orders", "billing"] {
        server.run(&job(name, 2, json!({
            "Tasks": [main], "Services": [service(name, "nomad")], "Migrate": {"MaxParallel": 1, "HealthCheck": "task_states", "MinHealthyTime": SECOND, "HealthyDeadline": 60 * SECOND},
            "Spreads": [{"Attribute": "${node.unique.name}", "Weight": 100}],
            "RestartPolicy": {"Attempts": 100, "Delay": 2 * SECOND, "Interval": 3600 * SECOND, "Mode": "delay"},
        })));
    }
    std::fs::write(lab.directory.path().join("fault-worker-2"), "").unwrap();
    let console = Console::at(&server.url);
    console.why("orders", &["act drain"]);

    let mut page = Page::open(&console, "a bad node", &["worker-2", "drain the node"]);
    page.takes("drain the node").shows(&["Enter alone gives 1h"]);
    page.keys("\r").confirm("worker-2");
    page.ends_with(&["HEALTHY", "worker-2 is empty"]);
    assert!(
        ["orders", "billing"].iter().flat_map(|name| server.running(name)).all(|each| each["NodeName"] == "worker-1")
    );
}
