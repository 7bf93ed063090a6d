//! Logs, files, exec and specs on real agents.

use serde_json::{Value, json};

use super::access::{bootstrap, token};
use crate::support::console::Console;
use crate::support::jobs::{SECOND, job, service, task, with};
use crate::support::lab::{Lab, using};
use crate::support::pty::Terminal;
use crate::support::{eventually, text, until};

const TICKER: &str = r"printf '\033[31mred\033[0m\033]0;evil\007\n'; echo oops >&2; i=0; while :; do i=$((i+1)); echo tick-$i; sleep 0.3; done";

fn chatty(password: &str) -> Value {
    let file = json!({"DestPath": "local/app.conf", "EmbeddedTmpl": "listen = 8080"});
    job(
        "chatty",
        2,
        json!({"Tasks": [with(task("main", TICKER), json!({"Env": {"PASSWORD": password}, "Templates": [file]}))]}),
    )
}

/// Moves the cursor down to the row that begins with `text`.
pub fn select(terminal: &mut Terminal, text: &str) {
    terminal.shows(&[text]);
    until("the menu to settle", || !terminal.screen().contains("checking…"));
    let selected =
        |terminal: &Terminal| terminal.screen().split('›').nth(1).map(|rest| rest.chars().take(30).collect::<String>());
    while let Some(before) = selected(terminal).filter(|row| !row.starts_with(text)) {
        terminal.press("j");
        until("the cursor to move", || selected(terminal).is_some_and(|row| row != before));
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_workload_in_another_region_can_be_read_and_entered() {
    let lab = Lab::new();
    let east = lab.server();
    let west = lab.region("west", 1, Some(&east), &json!({})).remove(0);
    let worker = lab.client("worker", &[&west], json!({}));
    west.run(&chatty("hunter1"));
    west.submit(&chatty("hunter2"));
    until("the second version", || west.running("chatty").iter().filter(|each| each["JobVersion"] == 1).count() == 2);
    let ids: Vec<String> = west.running("chatty").iter().map(|each| text(&each["ID"])).collect();
    let (id, other) = (&ids[0][..8], &ids[1][..8]);
    let console = Console::at(&east.url);
    let mut terminal = Terminal::open(&console, &[], 120, 40);
    terminal.shows(&["west"]).press(":jobs\r").shows(&["chatty", "2/2"]);

    terminal
        .press("l")
        .shows(&["LOGS of JOB chatty", id, other, "tick-"])
        .press("/oops")
        .shows(&["err oops", "PAUSED"]);
    terminal.press("\r").shows(&["SEARCH for oops", "4 lines in"]).press("q/\rqv").shows(&[
        "From version 0 to 1",
        "Env.PASSWORD",
        "•••",
    ]);
    assert!(!terminal.screen().contains("hunter"));
    terminal.press("R").shows(&["hunter1", "hunter2"]);
    terminal.press("qy").shows(&["\"AllAtOnce\""]).press("/password\r").shows(&["\"PASSWORD\": \"•••\""]);

    terminal.press(&format!("@{id}\r")).shows(&["ALLOCATION chatty.app[0]", "32 MB"]);
    terminal.press("f").shows(&["alloc/", "main/"]).press("j\r").shows(&["local/", "secrets/"]);
    terminal.press("\r").shows(&["app.conf"]).press("\r").shows(&["listen = 8080"]);
    terminal.press("qqqq").shows(&["ALLOCATION"]);

    terminal.press("l").shows(&["tick-"]);
    west.put(&format!("client/allocation/{}/restart", ids[0]), &json!({}));
    let starts = || {
        let saved = std::fs::read_dir(console.home().join(".local/state/nomadscope/saved")).into_iter().flatten();
        saved
            .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
            .find(|text| text.matches("\ntick-1\n").count() == 2)
    };
    let saved = eventually("the log of both runs", || {
        terminal.press("W");
        starts()
    });
    assert!(saved.contains("red\n") && !saved.contains("evil"), "{saved}");

    terminal.press("q").shows(&["User requested"]);
    terminal.press("x").confirm("yes");
    terminal.shows(&["nomadscope: run /bin/sh"]).press("stty size\r").shows(&["40 120"]).resize(100, 30);
    until("the new size", || terminal.press("stty size\r").screen().contains("30 100"));
    terminal.press("exit 7\r").shows(&["ALLOCATION chatty", "done: run /bin/sh"]);
    let audit = console.audit();
    assert!(text(&audit[0]["request"]).contains("/exec?") && audit[1]["detail"] == "it ended with exit status 7");

    terminal.press("@west-1\r").shows(&["SERVER west-1"]).press("lt").shows(&["debug"]);
    until("the other region's log", || {
        west.peek("job/only-west-sees-this");
        terminal.screen().contains("only-west")
    });
    terminal.press("@worker\r").shows(&["NODE worker", "MHz"]).press("lt").shows(&["LOGS of NODE worker", "debug"]);
    until("the client's log", || {
        worker.peek("job/only-the-client");
        terminal.screen().contains("only-the-client")
    });
    terminal.press(":events\r/allocation chatty\r").shows(&["EVENTS", "chatty.app["]).press("\x03").ends_restored();
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_flood_rotates_its_log_and_a_narrow_token_is_told_what_it_lacks() {
    let (lab, acl) = (Lab::new(), json!({"acl": {"enabled": true}}));
    let server = lab.region("east", 1, None, &acl).remove(0);
    bootstrap(&server);
    let _worker = lab.client("worker", &[&server], acl);
    let script = [
        &format!("until [ -e {}/go ]; do echo calm; sleep 1; done", lab.directory.path().display()),
        "head -c 30000000 /dev/zero | tr '\\0' x",
        "while :; do echo over; sleep 1; done",
    ];
    let flood = with(task("main", &script.join("; ")), json!({"LogConfig": {"MaxFiles": 3}}));
    server.run(&job("flood", 1, json!({"Tasks": [flood]})));
    let open_logs = |token: &str| {
        let console = Console::at(&server.url).with("NOMAD_TOKEN", token);
        let mut terminal = Terminal::open(&console, &["--read-only"], 120, 30);
        terminal.shows(&["east"]).press(":allocations\r").shows(&["flood.app[0]"]).press("l");
        (terminal, console)
    };
    let narrow = token(
        &server,
        "narrow",
        "namespace \"*\" { capabilities = [\"list-jobs\", \"read-job\"] }\nnode { policy = \"read\" }",
    );
    open_logs(&narrow).0.shows(&["lacks read-logs"]).press("qX").shows(&[
        "open a shell in main",
        "(not possible)",
        "read-only",
    ]);

    let (mut terminal, _console) =
        open_logs(&token(&server, "reader", include_str!("../../../assets/nomad-read-only.hcl")));
    terminal.shows(&["calm"]);
    std::fs::write(lab.directory.path().join("go"), "").unwrap();
    terminal.shows(&["over"]).press("q").shows(&["ALLOCATIONS"]);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn previews_quote_checks_and_logs_without_their_secrets() {
    const TOKEN: &str = "7f3c1d52-0b9e-4c1a-8d27-5e6f90a1b2c3";
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let worker = lab.client("worker", &[&server], using(&consul));
    let says = format!("echo refused $API_SECRET and {TOKEN}");
    let check = json!({
        "Name": "ready", "Type": "script", "Command": "/bin/sh", "Args": ["-c", format!("{says}; exit 2")],
        "TaskName": "main", "Interval": SECOND, "Timeout": SECOND,
    });
    let main =
        with(task("main", &format!("{says} in the log; exec sleep 600")), json!({"Env": {"API_SECRET": "orchid"}}));
    let services = [with(service("shop", "consul"), json!({"Checks": [check]}))];
    server.submit(&job("shop", 1, json!({"Tasks": [main], "Services": services})));
    let allocation = eventually("the allocation", || server.running("shop").pop());
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url);
    let mut terminal = Terminal::open(&console, &[], 220, 60);
    terminal.shows(&["east"]);

    let by_id = format!("@{}\r", &text(&allocation["ID"])[..8]);
    let of_check = "critical: ready of shop. refused ••• and •••";
    for (keys, expected) in
        [(":jobs\r", "refused ••• and ••• in the log"), (":services\r/shop\r", of_check), (&by_id, of_check)]
    {
        terminal.press(":regions\r").shows(&["REGIONS 2"]).press(keys).shows(&[expected]);
    }

    console.why("shop", &["refused ••• and •••"]);

    terminal.press(":servers\r/east\r").shows(&["Its latest warnings"]);
    worker.kill();
    terminal.shows(&["node TTL expired"]);
}
