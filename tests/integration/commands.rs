//! The subcommands, on the demo cluster.

use crate::support::console::Console;
use crate::support::{items, text};

#[test]
fn check_and_watch_agree_on_what_is_wrong_in_the_demo() {
    let (console, _demo) = Console::new().impatient(&["service-missing", "service-zero-port"]).with_demo();
    let report = console.check(&["--settle", "5s"]);
    assert_eq!(items(&report.json["regions"]).len(), 3);
    assert!([1, 2].contains(&report.code));
    assert_eq!(report.only("service-zero-port")["subject"]["service_id"], "legacy-1:reco-old:80");
    let watched = console.watch(&[]).until("confirmed", "service-missing", "redis-cache");
    assert_eq!(watched["id"], report.only("service-missing")["id"]);
}

#[test]
fn a_region_and_a_namespace_narrow_the_look_and_it_says_so() {
    let (console, _demo) = Console::new().with_demo();
    let report = console.check(&["--region", "ap-south", "--namespace", "payments", "--settle", "0s"]);
    assert_eq!(items(&report.json["regions"]).len(), 1);
    assert_eq!(report.json["regions"][0]["allocations"]["running"], 4);
    assert!(report.json["not_checked"].to_string().contains("only the namespace payments is watched"));
    let run = console.run(&["check", "--region", "mars", "--settle", "0s"]);
    assert!(
        run.code == 3 && run.said.contains("no region mars; choose from ap-south, eu-west, us-east"),
        "{}",
        run.said
    );
}

#[test]
fn one_dead_cluster_does_not_hide_another() {
    let (mut console, _demo) = Console::new().with_demo();
    let address = console.variables.remove("NOMAD_ADDR").unwrap();
    let config = format!(
        "\u{feff}[[cluster]]\r\nname = 'dead'\r\naddress = '127.0.0.1:1'\r\n\
         [[cluster]]\r\nname = 'alive'\r\naddress = ['127.0.0.1:1', '{address}/ui/jobs ']\r\n"
    );
    let report = console.configured(&config).check(&["--settle", "0s"]);
    assert_eq!((report.code, &report.json["regions"][2]["cluster"]), (3, &"alive".into()));
    assert_eq!(report.json["not_checked"][0]["cluster"], "dead");
}

#[test]
fn without_a_terminal_the_dashboard_points_to_check() {
    let run = Console::at("127.0.0.1:1").run(&[]);
    assert!(run.code == 1 && run.said.contains("nomadscope check"), "{}", run.said);
}

#[test]
fn bad_usage_of_check_is_unknown_to_a_monitor() {
    let console = Console::at("127.0.0.1:1");
    assert_eq!(console.run(&["check", "--settle", "soon"]).code, 3);
    let run = console.configured("[[cluster]]\nnmae = 'prod'").run(&["check"]);
    assert!(run.code == 3 && run.said.contains("line 2: unknown key `nmae` (did you mean `name`?)"), "{}", run.said);
}

#[test]
fn explain_lists_the_rules_and_explains_each() {
    let console = Console::new();
    let listed = console.run(&["explain"]).out;
    let rules: Vec<_> = listed.lines().map_while(|line| line.split_whitespace().next()).collect();
    assert!(rules.contains(&"node-down"));
    for rule in rules {
        assert!(console.run(&["explain", rule]).out.contains("What to do"), "{rule}");
    }
    let run = console.run(&["explain", "no-leeder"]);
    assert!(run.code == 1 && run.said.contains("did you mean `no-leader`"), "{}", run.said);
}

#[test]
fn completions_the_man_page_and_doctor_need_no_cluster() {
    let console = Console::at("127.0.0.1:1");
    for shell in ["bash", "zsh", "fish"] {
        assert!(console.run(&["completions", shell]).out.contains("NOMADSCOPE_COMPLETE"));
    }
    assert!(console.run(&["man"]).out.contains(".TH nomadscope 1"));
    assert_eq!(console.run(&["man", "man1"]).code, 0);
    assert!(console.home().join("man1/nomadscope-snapshot-save.1").exists());
    console.refuses(&["doctor"], "FAILED: http://127.0.0.1:1 refused the connection");
}

#[test]
fn a_mistyped_namespace_is_not_taken_for_an_empty_one() {
    let (console, _demo) = Console::new().with_demo();
    let run = console.run(&["check", "--settle", "0s", "--namespace", "paymnets"]);
    assert!(
        run.said.contains("there is no namespace paymnets that we may see; choose from default, payments"),
        "{}",
        run.said
    );
}

#[test]
fn mute_warns_of_an_id_that_the_cluster_does_not_have_and_still_stores_it() {
    let (console, _demo) = Console::new().with_demo();
    let findings = console.check(&["--settle", "0s"]).json["findings"].clone();
    let id = text(&items(&findings).iter().find(|each| each["rule"] == "service-zero-port").unwrap()["id"]);
    let mute = |id: &str| console.run(&["mute", id, "--for", "1d", "--reason", "INC-7"]);
    let typo = format!("{}{}", &id[..7], if id.ends_with('0') { '1' } else { '0' });
    let run = mute(&typo);
    assert!(
        run.code == 0 && run.said.contains(&format!("no finding has the id {typo} now (did you mean `{id}`?)")),
        "{}",
        run.said
    );
    assert!(!mute(&id).said.contains("warning"));
    let stored = std::fs::read_to_string(console.home().join(".local/state/nomadscope/mutes.json")).unwrap();
    assert!(stored.contains(&typo) && stored.contains(&id));
}

#[test]
fn logs_read_the_same_from_a_folder_and_an_archive_and_their_server_can_be_named() {
    let console = Console::new();
    let line = |second, text| format!("2026-01-05T17:00:{second}Z [WARN]  nomad.raft: {text}\n");
    let failed = "Election timeout reached, restarting election";
    for (path, text) in [
        ("logs/a/nomad.log.1", line("10", failed)),
        ("logs/a/nomad.log", line("30", failed)),
        ("logs/b/nomad.log", line("20", failed)),
        ("logs/b/nomad.log.1", String::new()),
        ("logs/notes.md", "what we tried".into()),
    ] {
        std::fs::create_dir_all(console.home().join(path).parent().unwrap()).unwrap();
        console.write(path, &text);
    }
    let tar = std::process::Command::new("tar").args(["czf", "logs.tgz", "logs"]).current_dir(console.home()).status();
    assert!(tar.unwrap().success());
    let path = |name| console.home().join(name).display().to_string();
    for input in ["logs", "logs.tgz"] {
        let run = console.run(&["report", "--from", &path(input)]);
        assert!(run.out.contains("a, b could elect no leader for 20s"), "{}", run.said);
    }
    let named = console.run(&["report", "--from", &path("logs"), "--log-of", &format!("s1={}", path("logs/b"))]);
    assert!(named.out.contains("s1 could elect no leader"), "{}", named.said);
    let empty = console.run(&["report", "--from", &path("logs/b/nomad.log.1")]);
    assert!(empty.code != 0 && empty.said.contains("each file is empty"), "{}", empty.said);
}

#[test]
fn watch_takes_targets_and_a_severity_and_hands_findings_to_a_command() {
    let (console, _demo) = Console::new().impatient(&["service-missing", "service-zero-port"]).with_demo();
    let watch = console.watch(&["redis", "--severity", "warning", "--on-finding", "cat >> paged; echo noise"]);
    let finding = watch.until("confirmed", "service-missing", "redis");
    let paged = crate::support::eventually("the command", || {
        let lines = std::fs::read_to_string(console.home().join("paged")).ok()?;
        lines.lines().find(|line| line.contains("service-missing") && line.ends_with('}')).map(str::to_owned)
    });
    assert_eq!(serde_json::from_str::<serde_json::Value>(&paged).unwrap()["finding"]["id"], finding["id"]);
    assert!(watch.findings("confirmed").all(|each| each["subject"]["job"] == "redis"), "{:?}", watch.alarms());
    console.refuses(&["watch", "no-such-job"], "is named");

    let start = &finding["id"].as_str().unwrap()[..5];
    assert!(console.run(&["explain", start]).out.contains("redis"));
    assert_eq!(console.run(&["resync", start, "--dry-run"]).code, 0);
}

#[test]
fn flags_may_be_spelled_as_for_nomad_and_doctor_has_json() {
    let (demo, _demo) = Console::new().with_demo();
    let address = format!("-address={}", demo.variables["NOMAD_ADDR"]);
    let run = Console::new().run(&["doctor", &address, "-region", "eu-west", "-json"]);
    let json: serde_json::Value = serde_json::from_str(&run.out).expect(&run.said);
    let region = &json["connections"][0]["regions"][0];
    assert_eq!(
        (&json["ok"], &region["name"], &region["actions"][0]["allowed"]),
        (&true.into(), &"eu-west".into(), &true.into())
    );
    Console::new().refuses(&["chekc"], "is no command");
}

#[test]
fn a_config_token_or_certificate_file_without_an_end_is_refused() {
    let console = Console::at("https://127.0.0.1:1").with("CONSUL_HTTP_ADDR", "127.0.0.1:1");
    for flag in ["--config", "--ca-cert", "--consul-token-file"] {
        let run = console.run(&["check", flag, "/dev/zero"]);
        assert!(run.code == 3 && run.said.contains("/dev/zero: it is past the limit of 4 MiB"), "{}", run.said);
    }
}

#[test]
fn a_clash_of_keys_stops_every_command_and_names_both() {
    let console = Console::at("127.0.0.1:1").configured("[keys]\nlogs = 'x'");
    console.refuses(&["doctor"], "`logs` and `shell` both have the key \"x\"");
}

#[test]
fn the_demos_logs_can_be_searched() {
    let (console, _demo) = Console::new().with_demo();
    let found = console.run(&["logs", "storefront@us-east", "--grep", "storefront GET"]);
    assert!(found.code == 0 && found.out.contains(" 200 "), "{}", found.said);
}
