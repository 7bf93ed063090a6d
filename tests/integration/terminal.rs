//! The dashboard in a pseudo-terminal.

use crate::support::console::Console;
use crate::support::mock::{Relay, answer};
use crate::support::pty::Terminal;
use crate::support::signal;

#[test]
fn the_demo_leads_from_a_finding_to_its_node_and_ignores_the_users_cluster() {
    let real = Relay::always(answer("200 OK", "", "[]"));
    let console = Console::at(&real.url);
    let mut terminal = Terminal::open(&console, &["demo"], 80, 24);
    terminal.shows(&["DEMO", "ap-south", "eu-west", "us-east", "service-missing", "service-zero-port"]);
    terminal.press("/redis\r").shows(&["1 of"]).press("\r").shows(&["FINDING service-missing"]);
    terminal.press("\r").shows(&["ALLOCATION redis.app[1]", "MISSING"]).press("\r").shows(&["NODE us-c"]);
    terminal.press(":log\r").shows(&["watching us-east"]);
    terminal.resize(40, 8).shows(&["40x8"]).resize(160, 50).press("q").shows(&["WHY", "CHANGES", "day-shift noted"]);
    terminal.press("q").ends_restored();
    assert!(real.script().requests.is_empty());
}

#[test]
fn all_five_founding_incidents_play_in_the_demo() {
    let console = Console::new();
    let mut terminal = Terminal::open(&console, &["demo"], 170, 50);
    // Worse incidents soon push these off the first page.
    for (filter, rule) in
        [("/is absent\r", "service-missing"), ("/zero\r", "service-zero-port"), ("/stale\r", "template-stale")]
    {
        terminal.shows(&["INCIDENTS"]).press(filter).shows(&[rule]).press("/\r");
    }
    terminal
        .press("/template\r")
        .shows(&["D diff"])
        .press("D")
        .shows(&["DIFF main/local/upstreams", "+  server 10.3.4."]);
    terminal.press("q/\r").shows(&["node-unreachable", "marked down in", "3 silent"]);
    terminal.press("/heartbeat-storm\r").shows(&["3 of 8 nodes went down together"]).press("/state-replaced\r");
    terminal
        .shows(&["raft-peer-shared", "ap-south holds the state of eu-west; 2 jobs vanished"])
        .shows(&["a acknowledge"])
        .press("a")
        .shows(&["(acknowledged)"]);
}

#[test]
fn the_demo_leads_from_the_service_that_pages_to_its_database_and_shows_a_bad_node() {
    let mut terminal = Terminal::open(&Console::new(), &["demo"], 170, 50);
    terminal.shows(&["us-c07 breaks 3 jobs", "orders-db fails: PANIC", "orders-web □□"]);
    terminal.press(":jobs\r/orders-web\r").shows(&["w why"]).press("w");
    terminal.shows(&["because of job orders-api", "because of job orders-db", "valid checkpoint record"]);
}

#[test]
fn the_terminal_is_restored_after_ctrl_c_and_sigterm() {
    let console = Console::at("127.0.0.1:1");
    let open = || {
        let mut terminal = Terminal::open(&console, &[], 100, 30);
        terminal.shows(&["Nothing could be checked", "refused the connection"]);
        terminal
    };
    open().press("/\x03").ends_restored();
    let mut terminal = open();
    signal("TERM", terminal.process());
    terminal.ends_restored();
}

#[test]
fn a_key_that_comes_with_a_resize_is_not_lost() {
    let console = Console::at("127.0.0.1:1");
    let mut terminal = Terminal::open(&console, &[], 100, 30);
    terminal.shows(&["Nothing could be checked"]).press(":");
    for round in 1..=8 {
        // While the process is stopped, both are sure to be waiting when it next looks.
        signal("STOP", terminal.process());
        terminal.resize(100 + round, 30).press("x");
        signal("CONT", terminal.process());
        terminal.shows(&[&format!(":{}", "x".repeat(round.into()))]);
    }
}

#[test]
fn the_mouse_ascii_and_a_suspend() {
    let console = Console::new().with("LANG", "C");
    let mut terminal = Terminal::open(&console, &["demo"], 100, 30);
    // The other regions' servers move as the demo plays.
    terminal
        .shows(&["us-east"])
        .press(":servers\r")
        .shows(&["consul-3"])
        .press("/us-east\r")
        .shows(&[">us-east  us-1"]);
    terminal.press("\x1b[<65;5;5M").shows(&[">us-east  us-3"]).press("\x1b[<0;5;12M").shows(&[">us-east  us-2"]);
    terminal.press("\x1b[<0;5;12M").shows(&["SERVER us-2"]);
    assert!(terminal.screen().is_ascii());
    terminal.press("\x1b[<0;17;2M").shows(&["[Jobs]"]);
    // With no shell to report to, the kernel ignores the stop, and the console takes the terminal back at once.
    terminal.press("\x1a?").shows(&["HELP"]).press("\x03").ends_restored();
}

#[test]
fn keys_that_are_typed_before_the_first_frame_count() {
    Terminal::open(&Console::new(), &["demo"], 80, 24).press(":audit\n").shows(&["AUDIT"]);
}
