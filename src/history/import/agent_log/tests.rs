use super::AgentLogs;
use crate::cluster::seconds;
use crate::report::markdown;
use crate::testing::START;

fn log_report(logs: &[(&str, &str)]) -> String {
    let mut all = AgentLogs::default();
    for (name, text) in logs {
        assert!(all.read(name.as_ref(), text.as_bytes()).unwrap());
    }
    markdown::report(None, all.report(&[].into()).as_ref(), &markdown::Scope::default())
}

#[test]
fn logs_of_nomad_0_7_name_the_silence_after_an_election() {
    let report = log_report(&[(
        "s1",
        "\
2018/02/06 13:00:00.10 [INFO] nomad: cluster leadership acquired\r
garbage\r
2018/02/06 13:05:00.90 [DEBUG] nomad.heartbeat: node 'aaaaaaaa-1' TTL expired\r
2018/02/06 13:05:01.00 [DEBUG] nomad.heartbeat: node 'bbbbbbbb-2' TTL expired\r
2018/02/06 13:20:00.00 [DEBUG] nomad.heartbeat: node 'cccccccc-3' TTL expired\r
2018/02/06 13:20:00.10 [INFO] nomad: cluster leadership lost\r",
    )]);
    assert!(
        report.contains("2 nodes expired 300 s after s1 won the election at 13:00:00Z")
            && report.contains("| s1 | 6 | 1 | 5 |"),
        "{report}"
    );
    assert!(report.contains("no node went down") && !report.contains("cccccccc"), "{report}");
}

#[test]
fn logs_name_a_move_but_not_a_clean_one() {
    let log = |goodbye: &str| {
        let lines = [
            "00:00Z [INFO]  nomad: adding server: server=\"a2.a (Addr: 10.0.0.2:4647) (DC: dc1)\"",
            goodbye,
            "05:00Z [INFO]  nomad: adding server: name=a2.b addr=10.0.0.2:4647 dc=dc1",
            "05:01Z [ERROR] nomad.raft: peer has newer term, stopping replication: peer=\"{Nonvoter id 10.0.0.2:4647}\"",
            "05:02Z [INFO]  nomad.raft: Installed remote snapshot",
        ];
        log_report(&[("b1", &lines.map(|line| format!("2026-01-05T17:{line}\n")).concat())])
    };
    let report = log("04:00Z [INFO]  nomad: shutting down server");
    assert!(
        report.contains("`raft-peer-shared`")
            && report.contains("region b was likely overwritten with that of region a"),
        "{report}"
    );
    assert!(!log("04:00Z [INFO]  nomad: serf: EventMemberLeave: a2.a 10.0.0.2").contains("CRIT"));
}

#[test]
fn logs_name_lasting_leaderless_spells_flapping_and_each_storm() {
    let log = |lines: &[(u64, &str)]| {
        let lines = lines.iter().map(|(second, text)| format!("{} [WARN]  nomad: {text}\n", START + seconds(*second)));
        log_report(&[("s1", &lines.collect::<String>())])
    };
    let (failed, won) = ("Election timeout reached, restarting election", "cluster leadership acquired");
    let report = log(&[(0, failed), (2, failed), (20, failed), (25, won)]);
    assert!(report.contains("`no-leader` at 2026-01-05T17:00:00Z: s1 could elect no leader for 25s"), "{report}");
    assert!(!log(&[(0, failed), (15, "shutting down server"), (100, failed), (102, won)]).contains("CRIT"));

    assert!(log(&[(0, won), (40, won), (80, won), (120, won), (4000, won)]).contains("the leader changed 3 times"));
    assert!(!log(&[(0, won), (40, won), (80, won)]).contains("leader-flapping"));

    let expired = ["a", "b", "c"].map(|node| format!("node TTL expired: node_id={node}"));
    let storms: Vec<_> =
        [0, 1000].iter().flat_map(|start| (*start..).zip(expired.iter().map(String::as_str))).collect();
    let report = log(&[&storms[..], &[(2000, &expired[0])]].concat());
    assert_eq!(["`heartbeat-storm`", "`node-down`"].map(|rule| report.matches(rule).count()), [2, 1], "{report}");
}

#[test]
fn a_log_that_powershell_saved_as_utf_16_reads_the_same() {
    let text = "2026-01-05T17:00:00Z [WARN]  nomad.heartbeat: node TTL expired: node_id=aaaaaaaa-1\r\n";
    let bytes: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut logs = AgentLogs::default();
    assert!(logs.read("s1".as_ref(), &bytes[..]).unwrap());
    let report = markdown::report(None, logs.report(&[].into()).as_ref(), &markdown::Scope::default());
    assert!(report.contains("`node-down`") && report == log_report(&[("s1", text)]), "{report}");
}

#[test]
fn a_moved_server_that_hears_its_old_name_last_is_still_told_in_the_right_direction() {
    let pasted = "\
10.0.0.9:
2026-01-05T17:00:00.9Z [INFO]  nomad.raft: initial configuration: index=88
2026-01-05T17:00:01.0Z [INFO]  nomad: adding server: server=\"s9.prod (Addr: 10.0.0.9:4647) (DC: dc1)\"
2026-01-05T17:00:01.1Z [INFO]  nomad: adding server: server=\"s9.spare (Addr: 10.0.0.9:4647) (DC: dc1)\"
2026-01-05T17:00:03.0Z [INFO]  nomad: cluster leadership acquired

10.0.0.1:
2026-01-05T17:00:05.0Z [INFO]  nomad.raft: Installed remote snapshot
";
    let report = log_report(&[("pasted.txt", pasted)]);
    assert!(report.contains("region prod was likely overwritten with that of region spare, on 10.0.0.1"), "{report}");
}

#[test]
fn consuls_logs_go_through_the_same_rules_and_an_unknown_error_is_kept() {
    let line = |second, text| format!("{} [ERROR] agent.server.raft: {text}\n", START + seconds(second));
    let lines = [0, 10, 20].map(|second| {
        line(second, "Election timeout reached, restarting election".to_owned())
            + &line(second, format!("nobody has seen this: index={second} token=hunter2hunter2"))
    });
    let report = log_report(&[("c1.log", &lines.concat()), ("c2.log", "")]);
    assert!(report.contains("c1 could elect no leader for 20s") && report.contains("it is empty"), "{report}");
    assert!(
        report.contains("c1, 3 times from 2026-01-05T17:00:00Z to 17:00:20Z") && report.contains("nobody has seen"),
        "{report}"
    );
    assert!(report.contains("--log-of") && !report.contains("hunter2"), "{report}");
}

#[test]
fn what_is_no_log_is_refused_after_its_first_megabyte() {
    let mut zeros = std::io::Read::take(std::io::repeat(0), u64::MAX);
    assert!(!AgentLogs::default().read("zeros".as_ref(), &mut zeros).unwrap());
    assert!(u64::MAX - zeros.limit() < 2 << 20);
}

#[test]
fn lines_that_end_in_a_carriage_return_alone_read_the_same() {
    let text = "2026-01-05T17:00:00Z [INFO]  nomad: started\n2026-01-05T17:00:01Z [WARN]  nomad: node TTL expired: node_id=a\n";
    assert_eq!(log_report(&[("s1", &text.replace('\n', "\r"))]), log_report(&[("s1", text)]));
}

fn lines(lines: &[(u64, &str)]) -> String {
    lines
        .iter()
        .map(|(second, text)| format!("{} [WARN]  {text}\n", START + seconds(*second)))
        .collect::<Vec<_>>()
        .concat()
}

#[test]
fn failed_elections_are_a_cut_off_follower_only_while_another_server_shows_a_leader() {
    let follower = lines(&[10, 20, 30, 40].map(|second| (second, "nomad.raft: Election timeout reached")));
    let unreached = "nomad.raft: failed to heartbeat to: peer=10.0.0.2:4647";
    let with = |other: &[(u64, &str)]| log_report(&[("s1", &lines(other)), ("s2", &follower)]);
    let led = with(&[(15, unreached), (25, unreached)]);
    assert!(led.contains("s2 was cut off from the leader for 30s") && !led.contains("no-leader"), "{led}");
    let (lost, won) = ("nomad: cluster leadership lost", "nomad: cluster leadership acquired");
    for other in [[(5, unreached), (8, unreached)], [(9, lost), (18, unreached)], [(41, won), (42, unreached)]] {
        let report = with(&other);
        assert!(report.contains("s2 could elect no leader") && !report.contains("cut off"), "{report}");
    }
}

#[test]
fn a_clients_log_shows_a_time_without_a_leader() {
    let refused = r#"client: error heartbeating. retrying: error="rpc error: No cluster leader""#;
    let report = log_report(&[("c1", &lines(&[(0, refused), (30, refused), (60, refused)]))]);
    assert!(report.contains("`no-leader` at 2026-01-05T17:00:00Z: c1 found no leader for 1m"), "{report}");
    assert!(!log_report(&[("c1", &lines(&[(0, refused), (2, refused)]))]).contains("no-leader"));
}

#[test]
fn heartbeats_are_tied_to_an_election_that_only_its_loser_logged() {
    let expired = "nomad.heartbeat: node TTL expired: node_id=a";
    let after = |second| log_report(&[("s1", &lines(&[(0, "nomad: cluster leadership lost"), (second, expired)]))]);
    assert!(after(300).contains("300 s after s1 lost the leadership") && after(300).contains("silent since"));
    assert!(after(25).contains("reached it after the election") && !after(900).contains("after s1"));
}

#[test]
fn a_log_that_is_longer_than_the_new_leaders_is_being_overwritten() {
    let log = |previous: u64| {
        let lacks = format!("nomad.raft: failed to get previous log: previous-index={previous} last-index=5000");
        let all = [
            (0, "nomad: server event: type=member-join name=a2.a addr=10.0.0.2:4647 dc=dc1"),
            (60, "nomad: server event: type=member-join name=a2.b addr=10.0.0.2:4647 dc=dc1"),
            (61, "nomad.raft: peer has newer term, stopping replication: peer={Nonvoter id 10.0.0.2:4647}"),
            (61, "nomad: cluster leadership acquired"),
            (61, &lacks),
        ];
        log_report(&[("b1", &lines(&all))])
    };
    assert!(log(900).contains("`state-replaced`"));
    assert!(log(5100).contains("`raft-peer-shared`") && !log(5100).contains("`state-replaced`"));
}

#[test]
fn no_break_spaces_read_as_spaces() {
    let text = lines(&[(0, "nomad.heartbeat: node TTL expired: node_id=a")]);
    assert_eq!(log_report(&[("s1", &text.replace(' ', "\u{a0}"))]), log_report(&[("s1", &text)]));
}
