//! What the guard does when a write goes wrong, on the demo cluster behind a relay.

use crate::support::console::{Background, Console};
use crate::support::mock::{Relay, answer};
use crate::support::pty::Terminal;
use crate::support::text;

/// With the id of the demo's missing registration.
fn staged() -> (Console, Relay, String, Background) {
    let (console, demo) = Console::new().impatient(&["service-missing"]).with("USER", "on-call").with_demo();
    let relay = Relay::to(&console.variables["NOMAD_ADDR"]);
    let console = console.with("NOMAD_ADDR", &relay.url).with("NOMAD_REGION", "us-east");
    let id = text(&console.check(&["--settle", "4s"]).only("service-missing")["id"]);
    (console, relay, id, demo)
}

fn writes(relay: &Relay) -> usize {
    relay.script().requests.iter().filter(|request| request.starts_with("PUT ")).count()
}

fn outcomes(console: &Console) -> Vec<String> {
    console.audit().iter().map(|line| text(&line["outcome"])).collect()
}

#[test]
fn without_an_audit_line_or_a_writer_nothing_is_sent() {
    let (console, relay, id, _demo) = staged();
    let blocked = console.write("a-file", "").display().to_string();
    let console = console.with("XDG_STATE_HOME", &blocked);
    console.refuses(&["resync", &id, "--confirm", "redis"], "nothing was sent");
    console.with("NOMADSCOPE_READ_ONLY", "1").refuses(&["resync", &id, "--confirm", "redis"], "read-only");
    assert_eq!(writes(&relay), 0);
}

#[test]
fn a_write_that_gets_no_answer_is_unknown_and_is_not_repeated() {
    let (console, relay, id, _demo) = staged();
    relay.forge("PUT ", Vec::new());
    console.refuses(&["resync", &id, "--confirm", "redis", "--reason", "INC-7"], "outcome unknown");
    assert_eq!((writes(&relay), outcomes(&console)), (1, vec![String::new(), "outcome unknown".into()]));
    let line = &console.audit()[0];
    assert_eq!(
        [&line["who"], &line["region"], &line["why"]],
        ["on-call", "us-east", &format!("service-missing {id}: INC-7")]
    );
}

#[test]
fn a_200_proves_nothing() {
    let (console, relay, id, _demo) = staged();
    relay.forge("PUT ", answer("200 OK", "", "{}"));
    console.refuses(&["resync", &id, "--confirm", "redis"], "The next step is --step restart");
    assert_eq!((writes(&relay), outcomes(&console)), (1, vec![String::new(), "not fixed".into()]));
}

#[test]
fn several_targets_stop_at_the_first_failure() {
    let (console, relay, _, _demo) = staged();
    let list = crate::support::lab::http()
        .build()
        .unwrap()
        .get(format!("{}/v1/allocations?region=us-east", relay.url))
        .send()
        .unwrap();
    let all: serde_json::Value = serde_json::from_reader(list).unwrap();
    let ids: Vec<_> = (0..11).map(|position| text(&all[position]["ID"])).collect();
    let restart = |count: usize, target| {
        [&["act", "restart", "--confirm", target][..], &ids[..count].iter().map(String::as_str).collect::<Vec<_>>()]
            .concat()
    };
    console.refuses(&restart(11, "all 11"), "at most 10");
    relay.forge(&format!("PUT /v1/client/allocation/{}", ids[1]), answer("403 Forbidden", "", "Permission denied"));
    console.refuses(&restart(4, "all 4"), "2 more were not tried");
    assert_eq!(outcomes(&console), ["", "done", "", "failed"]);
}

#[test]
fn a_plan_whose_ground_has_moved_is_shown_again_instead_of_sent() {
    let (console, relay, _, _demo) = staged();
    let mut terminal = Terminal::open(&console, &[], 120, 30);
    terminal
        .shows(&["service-missing"])
        .press(":jobs\r/edge\rX")
        .choose("scale")
        .shows(&["To what count"])
        .press("7\r")
        .shows(&["from 5 to 7"]);
    console.applies(&["act", "scale", "edge", "6"]);
    terminal.confirm("edge");
    terminal.shows(&["Nothing was sent", "from 6 to 7"]);
    assert_eq!(writes(&relay), 1);
}

#[test]
fn the_demo_goes_from_finding_to_repair_and_only_typing_confirms() {
    let console = Console::new();
    let mut terminal = Terminal::open(&console, &["demo"], 120, 30);
    terminal
        .press("/redis\r")
        .shows(&["WARN redis-cache has"])
        .press("X")
        .shows(&["register again, with no restart: redis.app[", "(recommended)"]);
    terminal.press("\r").shows(&["PUT /v1/job/redis/scale?region=us-east", "No task restarts"]);
    terminal.press("\x1b[200~redis\r\x1b[201~").shows(&["A paste cannot confirm"]).press("\r").shows(&["Cancelled"]);
    terminal.press("\r").confirm("redis");
    terminal.shows(&["FIXED"]).press("q").shows(&["INCIDENTS 0 of", "register the services of redis"]);

    for (filter, target) in [("reco-api", Some("reco-api")), ("template", None)] {
        terminal
            .press(&format!("/{filter}\r"))
            .shows(&["›WARN"])
            .press("X")
            .shows(&["(recommended)"])
            .press("\r")
            .shows(&["To go ahead"]);
        let shown = terminal.screen().split("To go ahead, type ").nth(1).unwrap()[..8].to_owned();
        terminal.confirm(target.unwrap_or(&shown));
        terminal.shows(&["FIXED"]).press("q");
    }
    terminal
        .press(":audit\r")
        .shows(&["AUDIT", "fixed: the entry is gone"])
        .press("q:regions\r")
        .press("X")
        .choose("every region");
    terminal.shows(&["PLAN of 4 steps"]).press("\x1b[F");
    terminal.confirm("yes");
    terminal.shows(&["DONE", "is verified"]);
    assert!(!console.home().join(".local").exists(), "the demo keeps its audit log to itself");
}

#[test]
fn the_first_screen_leads_through_the_cause_to_a_verified_repair() {
    let mut terminal = Terminal::open(&Console::new(), &["demo"], 160, 50);
    terminal
        .shows(&["[Incidents]", "us-c07 breaks 3 jobs"])
        .press("/breaks\r")
        .shows(&["WHY node-failing", "thumbnails"]);
    terminal.press("X").shows(&["drain", "(recommended)"]).press("\r").shows(&["Enter alone gives 1h"]);
    terminal.press("\r").shows(&["PUT /v1/node/", "To go ahead"]);
    terminal.confirm("us-c07");
    terminal.shows(&["us-c07 is empty, and what moved is healthy", "u undo"]);
}
