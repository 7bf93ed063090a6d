use std::time::Duration;

use serde_json::{Value, json};

use super::mask;
use crate::client::api::captured::{Answer, Answers, Body, HttpReply, Question, Stream};
use crate::cluster::{Provider, Quoting, Time};
use crate::config::Connection;
use crate::history::capture::{Capture, CapturedApi, Origin};

const ALLOCATION: &str = "3fa2c1d9-1111-2222-3333-444444444444";

/// Returns each answer as text, in the order given.
fn masked(answers: &[(&str, Value)], quoting: Quoting) -> Vec<String> {
    let question = |path: &str| Question::new(format!("/v1/{path}"), None, [("namespace".into(), "default".into())]);
    let mut all = Answers::default();
    for (path, content) in answers {
        let text = content.as_str().map_or_else(|| content.to_string(), str::to_owned);
        let body = if ["event/stream", "agent/monitor"].contains(path) {
            Body::Stream(Stream { lines: vec![(Duration::ZERO, text)], end: None })
        } else {
            Body::Whole(text.into())
        };
        let outcome = Ok(HttpReply { status: 200, headers: [].into(), body });
        all.add(question(path), Answer { at: Duration::ZERO, took: Duration::ZERO, outcome });
    }
    let api = CapturedApi { cluster: "c".into(), connection: Connection::to(Provider::Nomad, vec![]), answers: all };
    let mut capture =
        Capture { origin: Origin::Capture, began: Time::default(), length: Duration::ZERO, apis: vec![api] };
    mask(&mut capture, &["our-own-token".into()], quoting);
    let text = |(path, _): &(&str, _)| match &capture.apis[0].answers.by_question[&question(path)][0]
        .outcome
        .as_ref()
        .unwrap()
        .body
    {
        Body::Whole(bytes) => String::from_utf8(bytes.to_vec()).unwrap(),
        Body::Stream(stream) => stream.lines[0].1.clone(),
    };
    answers.iter().map(text).collect()
}

fn job(name: &str, version: u64, task: &Value) -> Value {
    json!({"ID": name, "Name": name, "Namespace": "default", "Version": version, "TaskGroups": [{"Tasks": [task]}]})
}

fn allocation(job: &str, version: u64, message: &str) -> Value {
    let event = json!({"Type": "Driver Failure", "DisplayMessage": message, "Details": {"driver_error": message}});
    json!({
        "ID": ALLOCATION, "JobID": job, "Namespace": "default", "JobVersion": version, "ClientStatus": "running",
        "TaskStates": {"main": {"State": "running", "Events": [event]}},
    })
}

#[track_caller]
fn assert_shows(all: &[String], shown: &[&str], hidden: &[&str]) {
    let text = all.join("\n");
    let lost: Vec<_> = shown.iter().filter(|word| !text.contains(**word)).collect();
    let leaked: Vec<_> = hidden.iter().filter(|word| text.contains(**word)).collect();
    assert!(lost.is_empty() && leaked.is_empty(), "lost {lost:?} and leaked {leaked:?} in {text}");
}

#[test]
fn whatever_a_job_gives_its_tasks_is_masked_in_the_job_and_wherever_it_turns_up() {
    let template = r#"requirepass orchid
{{ with nomadVar "shop/db" }}A={{ .a }}{{ end }}{{ $x := "lilac" }}{{ keyOrDefault "shop/mode" "tulip" }}
{{ range service "pool-4711x" }}server {{ .Address }}:{{ .Port }}{{ end }}"#;
    let task = json!({
        "Env": {"X": "kq7fern", "PLAIN": "poppy", "PIN": "4041", "URL": "postgres://app:wren@db.service.consul:5432/shop"},
        "Config": {"image": "redis:7", "args": ["--secret", "ox", "-pdaisy", "-c", "exec run 'two words'"], "auth": [{"password": "aster"}]},
        "Templates": [{"EmbeddedTmpl": template, "DestPath": "local/env"}],
        "Meta": {"tier": "gold", "api_token": "crocus"},
    });
    let said = "kq7fern ox 4041 wr5plum heron wren our-own-token 99999999-1111-2222-3333-444444444444 refused";
    let spec = job("web", 0, &task);
    let all = masked(
        &[
            ("job/web", spec.clone()),
            ("event/stream", json!({"Index": 7, "Events": [{"Key": "web", "Payload": {"Job": spec}}]})),
            ("allocations", json!([allocation("web", 0, said)])),
            (
                "var/shop/db",
                json!({"Namespace": "default", "Path": "shop/db", "Items": {"user_id": "wr5plum", "db_pass": "heron", "mode": "iris"}}),
            ),
            (&format!("client/fs/logs/{ALLOCATION}"), said.into()),
            (
                &format!("client/fs/cat/{ALLOCATION}"),
                "vault_value=zinnia\npassword: 1234567\nserver 10.0.0.1:80;".into(),
            ),
            (&format!("client/allocation/{ALLOCATION}/checks"), json!({"a": {"Output": said}})),
            ("health/node/n", json!([{"ServiceID": format!("_nomad-task-{ALLOCATION}-web"), "Output": said}])),
            ("agent/monitor", format!("[WARN] client: alloc_id={ALLOCATION} {said}").into()),
            ("kv/shop/mode", json!([{"Key": "shop/mode", "Value": "dmlvbGV0", "ModifyIndex": 9}])),
            ("acl/token/self", json!({"SecretID": "88888888-1111-2222-3333-444444444444"})),
        ],
        Quoting::Shown,
    );
    let shown = [
        "db.service.consul:5432",
        "redis:7",
        "gold",
        "local/env",
        r#"service \"pool-4711x\""#,
        "{{ .Address }}:{{ .Port }}",
        "10.0.0.1:80",
        r#""Key":"shop/mode""#,
        "db_pass",
        "refused",
        ALLOCATION,
    ];
    let hidden = [
        "orchid",
        "lilac",
        "tulip",
        "kq7fern",
        "poppy",
        "4041",
        "wren",
        " ox",
        "\"ox",
        "daisy",
        "two",
        "aster",
        "crocus",
        "wr5plum",
        "heron",
        "iris",
        "zinnia",
        "1234567",
        "our-own-token",
        "99999999",
        "88888888",
        "dmlvbGV0",
    ];
    assert_shows(&all, &shown, &hidden);
}

#[test]
fn one_value_has_one_placeholder_so_a_diff_shows_what_changed_and_nothing_else() {
    let version = |number, password| job("web", number, &json!({"Env": {"A": "kq7fern", "DB_PASSWORD": password}}));
    let all = masked(
        &[
            ("job/web/versions", json!({"Versions": [version(1, "zt4moss"), version(0, "wr5plum")]})),
            ("agent/monitor", "[WARN] another job's login with zt4moss failed".into()),
        ],
        Quoting::Shown,
    );
    let versions: Value = serde_json::from_str(&all[0]).unwrap();
    let [new, old] = [0, 1].map(|position| &versions["Versions"][position]["TaskGroups"][0]["Tasks"][0]["Env"]);
    assert!(new["A"] == old["A"] && new["DB_PASSWORD"] != old["DB_PASSWORD"], "{versions}");
    assert_eq!(all[1], format!("[WARN] another job's login with {} failed", new["DB_PASSWORD"].as_str().unwrap()));
}

#[test]
fn a_secret_that_is_also_a_name_or_a_number_damages_no_other_text() {
    let template = r#"{{ range nomadService "postgres" }}{{ .Port }}{{ end }}"#;
    let task = json!({"Env": {"PASSWORD": "postgres", "AUTH": "running", "KEY": "2"}, "Templates": [{"EmbeddedTmpl": template}]});
    let all = masked(
        &[
            ("job/postgres", job("postgres", 0, &task)),
            ("job/web", job("web", 0, &json!({}))),
            ("allocations", json!([allocation("web", 0, "postgres at 10.0.0.2 said 2")])),
        ],
        Quoting::Shown,
    );
    let shown = [r#"nomadService \"postgres\""#, r#""ClientStatus":"running""#, "postgres at 10.0.0.2 said 2"];
    assert_shows(&all, &shown, &[r#""PASSWORD":"postgres""#, r#""AUTH":"running""#, r#""KEY":"2""#]);
}

#[test]
fn of_an_allocation_whose_version_was_not_read_only_numbers_addresses_and_names_are_kept() {
    let all = masked(
        &[
            ("job/web", job("web", 1, &json!({}))),
            ("allocations", json!([allocation("web", 0, "heron fails at 10.0.0.1")])),
            (&format!("client/fs/logs/{ALLOCATION}"), "web says heron".into()),
            ("agent/monitor", r#"[INFO] starting task: driver_cfg="{Args:[heron]}""#.into()),
        ],
        Quoting::Shown,
    );
    assert_shows(&all, &["10.0.0.1", "web •••", "starting task"], &["heron"]);
}

#[test]
fn a_dispatched_payload_and_a_consul_keys_value_are_masked_in_a_log() {
    let mut dispatched = job("web", 0, &json!({}));
    dispatched["Payload"] = "a3E3ZmVybg==".into();
    let all = masked(
        &[
            ("job/web", dispatched),
            ("kv/shop/password", json!([{"Key": "shop/password", "Value": "dmlvbGV0"}])),
            ("allocations", json!([allocation("web", 0, "")])),
            (&format!("client/fs/logs/{ALLOCATION}"), "got kq7fern and violet".into()),
        ],
        Quoting::Shown,
    );
    assert_shows(&all, &["got •••"], &["kq7fern", "violet", "a3E3ZmVybg", "dmlvbGV0"]);
}

#[test]
fn a_key_that_a_task_prints_is_masked_to_its_end() {
    let log = "ready\n-----BEGIN EC PRIVATE KEY-----\nshort\n-----END EC PRIVATE KEY-----\ndone";
    let answers = [("job/web", job("web", 0, &json!({}))), ("allocations", json!([allocation("web", 0, "")]))];
    let all =
        masked(&[&answers[..], &[(&format!("client/fs/logs/{ALLOCATION}"), log.into())]].concat(), Quoting::Shown);
    assert_shows(&all, &["ready", "done"], &["short"]);
}

#[test]
fn with_quotes_off_a_checks_output_is_left_out() {
    let all = masked(&[("internal/ui/nodes", json!([{"Checks": [{"Output": "customer 7"}]}]))], Quoting::Off);
    assert_shows(&all, &["(not captured)"], &["customer"]);
}
