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
    terminal.resize(40, 8).shows(&["40x8"]).resize(160, 50).press("q").shows(&["EVIDENCE", "TIMELINE"]);
    terminal.press("q").ends_restored();
    assert!(real.script().requests.is_empty());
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
