//! `capture` on the demo, and the stored format.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use crate::support::console::Console;
use crate::support::mock::{Relay, answer};
use crate::support::pty::Terminal;
use crate::support::{items, signal, text};

/// A stopped database, the API that needs it, and the proxy in front of that.
const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/capture-v1.capture");

pub fn unpacked(path: impl AsRef<Path>) -> String {
    let mut text = String::new();
    flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap()).read_to_string(&mut text).unwrap();
    text
}

/// The sample, without the answers whose paths hold `path`.
fn sample_without(path: &str) -> String {
    let whole = unpacked(SAMPLE);
    let mut lines: Vec<Value> = whole.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    lines.retain(|line| !line["path"].as_str().is_some_and(|own| own.contains(path)));
    lines[0]["answers"] = (lines.len() - 1).into();
    let header = lines.remove(0).to_string().replacen('{', r#"{"nomadscope_capture":1,"#, 1).replacen(
        r#","nomadscope_capture":1"#,
        "",
        1,
    );
    lines.iter().fold(header, |all, line| format!("{all}\n{line}"))
}

#[test]
fn a_capture_of_version_1_gives_its_cause_to_every_command_and_contacts_nothing() {
    let real = Relay::always(answer("200 OK", "", "[]"));
    let console = Console::at(&real.url);
    let why: Value =
        serde_json::from_str(&console.run(&["why", "shop-frontend", "-o", "json", "--from", SAMPLE]).out).unwrap();
    let chain: Vec<String> = items(&why["chain"]).iter().map(|step| text(&step["name"])).collect();
    assert_eq!(chain, ["shop-frontend", "checkout-api", "ledger-pg"]);
    assert!(why.to_string().contains("psycopg2.OperationalError"), "{why:#}");
    assert_eq!(console.check(&["--from", SAMPLE]).code, 2);
    assert_eq!(console.check(&["shop-frontend", "--from", SAMPLE]).code, 2);
    let report = console.run(&["report", "--from", SAMPLE]).said;
    assert!(report.contains("## CRIT, open: ledger-pg is stopped"), "{report}");
    let mut terminal = Terminal::open(&console, &["replay", "--from", SAMPLE], 160, 50);
    terminal
        .shows(&["REPLAY", "ledger-pg", "Connection refused"])
        .press("[")
        .shows(&["REPLAY"])
        .press("q")
        .ends_restored();
    assert!(real.script().requests.is_empty());
}

#[test]
fn what_a_capture_lacks_is_not_captured_and_never_absent() {
    let console = Console::new();
    for (path, rule) in
        [("/v1/service", "service-missing"), ("/v1/node", "node-down"), ("/v1/status", "region-unreachable")]
    {
        console.write("part", &sample_without(path));
        let report = console.check(&["--from", "part"]);
        assert!(
            report.code != 0 && items(&report.json["findings"]).iter().all(|each| each["rule"] != rule),
            "{:#}",
            report.json
        );
        assert!(report.json["not_checked"].to_string().contains("is not in the capture"), "{:#}", report.json);
    }
    console.write("part", &sample_without("/fs/logs"));
    let why = console.run(&["why", "shop-frontend", "--from", "part"]).said;
    assert!(why.contains("is not in the capture") && !why.contains("is empty"), "{why}");
}

#[test]
fn a_capture_opens_unpacked_or_with_other_line_ends_and_one_that_is_cut_or_newer_is_refused() {
    let (console, whole, packed) = (Console::new(), unpacked(SAMPLE), std::fs::read(SAMPLE).unwrap());
    let run = |content: &[u8]| {
        std::fs::File::create(console.home().join("file")).unwrap().write_all(content).unwrap();
        console.run(&["check", "--from", "file"])
    };
    assert_eq!(run(whole.replace('\n', "\r\n").as_bytes()).code, 2);
    let fewer_lines = whole.lines().take(40).collect::<Vec<_>>().join("\n");
    let newer = whole.replacen(":1,", ":2,", 1);
    for (content, words) in [
        (&packed[..packed.len() / 2], "damaged or cut short"),
        (fewer_lines.as_bytes(), "damaged or cut short"),
        (newer.as_bytes(), "version 2, which needs a newer nomadscope"),
    ] {
        let refused = run(content);
        assert!(refused.code == 3 && refused.said.contains(words), "{}", refused.said);
    }
}

#[test]
fn capture_writes_a_private_file_only_whole_and_over_no_other() {
    let (console, _demo) = Console::new().impatient(&["service-missing"]).with_demo();
    console.write("taken", "mine");
    console.refuses(&["capture", "taken"], "exists, and is not overwritten");
    console.refuses(&["capture", "no-such-job", "night"], "no-such-job");
    console.refuses(&["capture", "night", "--duration", "2h"], "at most an hour");
    Console::at("127.0.0.1:1").refuses(&["capture", "night"], "nothing to capture");

    let mut terminal = Terminal::open(&console, &["capture", "redis", "night", "--duration", "10m"], 120, 24);
    terminal.shows(&["KiB read: taking samples"]);
    signal("INT", terminal.process());
    terminal.shows(&["ends early", "task logs", "why --from night"]);
    let names =
        std::fs::read_dir(console.home()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.filter(|name| name.contains("partial")).count(), 0);
    assert_eq!(console.home().join("night").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(std::fs::read_to_string(console.home().join("taken")).unwrap(), "mine");
    let report = console.check(&["--from", "night"]);
    assert_eq!(
        (items(&report.json["regions"]).len(), report.findings("service-missing").len()),
        (3, 1),
        "{:#}",
        report.json
    );
}
