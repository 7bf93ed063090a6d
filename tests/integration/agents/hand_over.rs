//! What one shift does, the next one sees.

use serde_json::json;

use crate::support::console::Console;
use crate::support::jobs::{job, one_try};
use crate::support::lab::{Agent, Lab};
use crate::support::pty::Terminal;
use crate::support::until;

/// Each knows the cluster by a name of their own.
fn console(server: &Agent, user: &str, more: &str) -> Console {
    let config = format!("[[cluster]]\nname = 'of-{user}'\naddress = '{}'\n{more}", server.url);
    Console::new().with("USER", user).configured(&config)
}

const SHARED: &str = "shared_variable = 'on-call/shared'";

#[test]
#[ignore = "needs real agents: run tests/run"]
fn notes_mutes_and_actions_reach_another_console_and_change_none_of_its_exit_codes() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let (day, night) = (console(&server, "day", SHARED), console(&server, "night", SHARED));
    server.run(&job("web", 1, json!({})));
    if server.is_older_than(&[1, 4]) {
        return assert!(day.run(&["note", "web", "slow"]).said.contains("not shared"));
    }
    let fault = lab.directory.path().join("fault");
    let script = format!("until [ -e {} ]; do sleep 0.2; done; echo 'FATAL: no licence' >&2; exit 1", fault.display());
    server.run(&job("billing", 1, one_try(&script)));
    std::fs::write(fault, "").unwrap();

    for silent in [console(&server, "other", ""), console(&server, "guest", &format!("{SHARED}\nread_only = true"))] {
        assert!(silent.run(&["note", "web", "mine alone"]).out.contains("kept on this machine"));
    }
    assert_eq!(server.get("vars"), json!([]));

    let mut first = Terminal::open(&day, &[], 140, 40);
    first
        .shows(&["CRIT billing fails: FATAL: no licence"])
        .press("irenewal is ordered\r")
        .shows(&["the note is shared"]);
    first.press("m2h INC-7\r").shows(&["That is shared"]).press("@web\r").shows(&["JOB web"]);
    first.press("X").choose("scale a group").shows(&["To what count?"]).press("2\r").shows(&["tab adds a reason"]);
    first
        .press("\tthe sale begins\r")
        .shows(&["Reason: the sale begins"])
        .confirm("web")
        .shows(&["OUTCOME", "HEALTHY"]);
    let scaled = server.get("job/web/scale").to_string();
    assert!(scaled.contains("day with nomadscope: the sale begins"), "{scaled}");

    let mut second = Terminal::open(&night, &[], 180, 40);
    second.shows(&[
        "(muted by day) billing fails",
        "day noted: renewal is ordered",
        "INC-7",
        "day: scale web.app from 1 to 2, healthy",
    ]);
    assert_eq!([day.check(&[]).code, night.check(&[]).code], [0, 2]);
    let plan = night.run(&["act", "scale", "web", "1", "--dry-run"]).out;
    assert!(plan.contains("Someone else acted on this") && plan.contains("the sale begins"), "{plan}");
    let report = night.run(&["report", "billing"]).out;
    assert!(report.contains("day noted: renewal is ordered") && !report.contains("the sale begins"), "{report}");

    std::thread::scope(|scope| {
        for (number, writer) in [&day, &night].into_iter().cycle().take(6).enumerate() {
            scope.spawn(move || writer.run(&["note", "web", &format!("note-{number}")]));
        }
    });
    until("every note", || {
        (0..6).all(|number| server.get("var/on-call/shared").to_string().contains(&format!("note-{number}")))
    });

    night.applies(&["act", "drain", "worker", "--reason", "a kernel patch"]);
    assert_eq!(server.node("worker")["LastDrain"]["Meta"]["message"], "night with nomadscope: a kernel patch");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn with_no_leader_a_note_is_kept_and_it_is_shared_once_there_is_one() {
    let lab = Lab::new();
    let servers = lab.region("east", 2, None, &json!({}));
    let server = &servers[0];
    server.submit(&job("web", 0, json!({})));
    let day = console(server, "day", SHARED);
    let mut terminal = Terminal::open(&day, &["web"], 140, 40);
    terminal.shows(&["JOB web"]);
    servers[1].kill();
    until("no leader", || server.peek("status/leader?stale") == "");

    terminal.press("ithe second server is down\r").shows(&["kept on this machine, and not shared"]);
    servers[1].start();
    if !server.is_older_than(&[1, 4]) {
        until("the note", || server.peek("var/on-call/shared").to_string().contains("the second server is down"));
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn with_no_right_to_the_variable_a_note_stays_on_this_machine_and_says_so() {
    let lab = Lab::new();
    let server = lab.region("east", 1, None, &json!({"acl": {"enabled": true}})).remove(0);
    super::access::bootstrap(&server);
    server.submit(&job("web", 0, json!({})));
    let token = super::access::token(&server, "reader", include_str!("../../../assets/nomad-read-only.hcl"));
    let day = console(&server, "day", SHARED).with("NOMAD_TOKEN", &token);
    let said = day.run(&["note", "web", "the vendor is on it"]).said;
    assert!(said.contains("kept on this machine, and not shared"), "{said}");
    let journal = std::fs::read_to_string(day.home().join(".local/state/nomadscope/journal.jsonl")).unwrap();
    assert!(journal.contains("the vendor is on it") && server.peek("var/on-call/shared").is_null());
}
