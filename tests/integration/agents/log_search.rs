//! Searches of the log files of real tasks.

use serde_json::json;

use crate::support::console::Console;
use crate::support::jobs::{job, task, with};
use crate::support::lab::Lab;
use crate::support::pty::Terminal;
use crate::support::{text, until};

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_search_covers_ended_allocations_old_files_and_several_jobs_and_says_what_it_left_out() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let directory = lab.directory.path().display();
    let run = |name, first: &str, files| {
        let script = format!(
            "[ -e {directory}/{name} ] || echo '{first}'; seq 100000 450000; touch {directory}/{name}
             while :; do [ -e {directory}/go ] && echo \"req-7 live $(date +%N)\"; sleep 0.3; done"
        );
        let main = with(task("main", &script), json!({"LogConfig": {"MaxFiles": files}}));
        let id = text(&server.run(&job(name, 1, json!({"Tasks": [main]})))[0]["ID"]);
        until("its lines", || lab.directory.path().join(name).exists());
        id
    };
    let old = run("payments", r#"{"time":"2026-01-05T17:00:02Z","level":"error","msg":"req-7 declined"}"#, 5);
    let gateway = run("gateway", "2026-01-05T17:00:01Z REQ-7 accepted", 5);
    run("forgetful", "req-7 rotated away", 1);
    server.put(&format!("allocation/{old}/stop"), &json!({}));
    until("the replacement", || server.running("payments").iter().any(|each| each["ID"] != *old));
    let console = Console::at(&server.url);

    let found = console.run(&["logs", "payments", "gateway", "--grep", "req-7"]);
    let lines: Vec<&str> = found.out.lines().collect();
    assert!(
        lines.len() == 2 && lines[0].starts_with(&gateway[..8]) && lines[1].starts_with(&old[..8]),
        "{}",
        found.said
    );
    assert!(found.said.contains("of 3 allocations") && !found.said.contains("not searched"), "{}", found.said);
    let cut = console.run(&["logs", "payments", "--grep", "req-7", "--limit", "1"]);
    assert!(
        cut.out.is_empty() && cut.said.contains("past the limit") && cut.said.contains("--limit 4"),
        "{}",
        cut.said
    );
    until("the rotation", || console.run(&["logs", "forgetful", "--grep", "req-7"]).said.contains("has rotated away"));
    assert!(
        console
            .run(&["logs", "gateway", "--grep", "req-7", "--since", "1h"])
            .said
            .contains("1 line with an earlier time")
    );

    let mut terminal = Terminal::open(&console, &["payments"], 120, 30);
    terminal
        .shows(&["JOB payments"])
        .press("l")
        .shows(&["450000"])
        .press("/req-7")
        .shows(&["is not in these", "enter searches every file"]);
    terminal.press("\r").shows(&[&format!("{} 2026-01-05T17:00:02Z ERROR req-7 declined", &old[..8]), "1 line in"]);
    terminal.press("J").shows(&[r#""msg":"req-7 declined""#]).press("qF").shows(&["in 0 of"]);

    let follow = console.background(&["logs", "gateway", "--grep", "req-7", "-f"]);
    until("the old line", || follow.lines().len() == 1);
    std::fs::write(lab.directory.path().join("go"), "").unwrap();
    until("new lines", || follow.lines().len() > 2);
    assert!(follow.lines()[1..].iter().all(|line| line.contains("req-7 live")), "{:?}", follow.lines());
    terminal.shows(&["req-7 live"]);
    assert!(!terminal.screen().contains("450000"));
}
