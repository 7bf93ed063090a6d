//! The first screen at 80x24, for incidents of the corpus.

use jiff::{SignedDuration, Timestamp};
use regex::Regex;

use crate::support::console::Console;
use crate::support::eventually;
use crate::support::pty::Terminal;

/// Each with the words of its cause, which must be there in full.
const CASES: [(&str, &str); 12] = [
    ("memory-too-low-2", "billing-service fails: out of memory"),
    ("wrong-variable-1", "the variable nomad/jobs/checkout-api changed"),
    ("wrong-key-1", "the Consul key config/mail/settings changed"),
    ("dependency-crashes-3", "data directory \"/srv/volumes/orders-db\" has invalid permissions"),
    ("wrong-image-1", "localhost:5000/shop/runtime:1.5"),
    ("node-dies-2", "worker-2 is down"),
    ("quorum-lost-1", "east has no leader; 1 of 3 voters answer"),
    ("driver-typo-1", "No argument or block type is named \"comand\""),
    ("fits-nowhere-1", "not enough memory on 2 nodes"),
    ("intention-denies-1", "deny calls from public-gateway to status-page"),
    ("stale-claim-1", "an allocation that has ended"),
    ("vault-sealed-1", "sealed"),
];

#[test]
fn the_cause_can_be_read_in_full_with_no_key_but_the_one_to_the_end_of_the_capture() {
    let [clock, seconds] = [r"\d\d:\d\d:\d\dZ", r"\d+s\b"].map(|pattern| Regex::new(pattern).unwrap());
    for (case, cause) in CASES {
        let directory = format!("{}/tests/incidents/{case}", env!("CARGO_MANIFEST_DIR"));
        let console = Console::new();
        let status = console.check(&["--from", &format!("{directory}/cluster.capture")]).json;
        let end: Timestamp = status["at"].as_str().unwrap().parse().unwrap();
        // The last step of a played capture may fall in one second or the next.
        let ends = [-1, 0, 1].map(|by| (end + SignedDuration::from_secs(by)).strftime("%H:%M:%SZ").to_string());
        let mut terminal = Terminal::open(&console, &["replay", &format!("{directory}/cluster.capture")], 80, 24);
        terminal.shows(&["nomadscope"]).press("L");
        eventually("the end", || {
            ends.iter().find(|end| terminal.screen().lines().take(1).any(|top| top.contains(*end)))
        });
        let screen = terminal.shows(&["WHY"]).settled();
        assert!(screen.split_whitespace().collect::<Vec<_>>().join(" ").contains(cause), "{screen}");
        let screen = clock.replace(&screen, "HH:MM:SSZ");
        let screen = seconds.replace_all(&screen, "Ns").into_owned();
        insta::with_settings!({snapshot_path => directory, prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!("first-screen", screen);
        });
    }
}
