//! `mcp`, with the official Python SDK as its client.

use serde_json::{Value, json};

use crate::support::console::{BINARY, Console};
use crate::support::jobs::{SECOND, job, task, with};
use crate::support::lab::{Lab, program};
use crate::support::mock::Relay;
use crate::support::{items, text};

const SECRET: &str = "plum-orchard-tuesday";

/// The data of each answer, with `failed` added.
fn ask(console: &Console, calls: &Value) -> Vec<Value> {
    let client = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp_client.py");
    let run = console.run_program(&program("NOMADSCOPE_TEST_PYTHON"), &[client, BINARY, &calls.to_string()]);
    assert!(run.code == 0 && !run.said.contains(SECRET), "{}", run.said);
    let session: Value = serde_json::from_str(&run.out).unwrap();
    assert_eq!(session["read_only"].as_object().unwrap().values().collect::<Vec<_>>(), [true; 8]);
    let data = |answer: &Value| with(answer["untrusted_data"].clone(), json!({"failed": answer["failed"]}));
    items(&session["answers"]).iter().map(data).collect()
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn an_assistant_gets_the_cause_and_a_plan_that_only_a_person_can_apply() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&job("calm", 1, json!({})));
    let script = r#"[ "$NOMAD_MEMORY_LIMIT" -ge 64 ] && exec sleep 600
        echo "signing in with $DB_PASSWORD"; echo "fatal error: out of memory" >&2; exit 2"#;
    let main = with(task("main", script), json!({"Env": {"DB_PASSWORD": SECRET}}));
    let retrying = json!({"Attempts": 100, "Delay": 2 * SECOND, "Interval": 3600 * SECOND, "Mode": "delay"});
    server.submit(&job("indexer", 1, json!({"Tasks": [main], "RestartPolicy": retrying})));
    let relay = Relay::to(&server.url);
    let console = Console::at(&relay.url);
    console.watch(&[]).until("confirmed", "group-unhealthy", "indexer.app is down");

    let calls = json!([
        ["check", {}], ["check", {"target": "calm"}], ["why", {"target": "indexer"}], ["why", {}], ["changes", {"since": "1h"}],
        ["top", {"sort": "memory"}], ["capacity", {"without": ["worker"]}], ["explain", {"target": "no-leader"}],
        ["logs", {"target": "indexer", "grep": "signing"}], ["logs", {"target": "indexer", "grep": "with plum"}],
        ["plan", {"command": "nomadscope act set indexer --memory 64"}],
    ]);
    let answers = ask(&console, &calls);
    let [check, calm, why, all, changes, top, capacity, explain, logs, guess, plan] = &answers[..] else { panic!() };
    assert!(answers.iter().all(|answer| answer["failed"] == false), "{answers:#?}");
    assert_eq!(
        (&check["status"], items(&check["incidents"]).len(), &calm["status"]),
        (&json!("critical"), 1, &json!("ok"))
    );
    assert!([why, all].iter().all(|answer| answer.to_string().contains("out of memory")), "{why:#}");
    assert_eq!(changes["changes"][0]["name"], "indexer");
    assert!(
        top["rows"].to_string().contains("calm") && capacity["stranded"].to_string().contains("calm"),
        "{capacity:#}"
    );
    assert!(text(&explain["text"]).contains("\nWhat to do\n"));
    assert_eq!((&logs["lines"][0]["line"], &guess["lines"]), (&json!("signing in with •••"), &json!([])));
    assert!(logs["missing"] == guess["missing"] && guess["missing"].to_string().contains("masked as a secret"));

    let file = console.write("value", "x").display().to_string();
    let refused = [
        ("act stop calm --confirm calm", "unexpected argument"),
        ("act stop calm --address http://127.0.0.1:1", "unexpected argument"),
        ("snapshot save a.snap", "unrecognized subcommand"),
        ("act edit calm", "a person has to run"),
        (&format!("act set-variable a b --value-file {file}"), "reads a file"),
    ];
    let calls = refused.iter().map(|(command, _)| json!(["plan", {"command": command}])).collect();
    for (answer, (_, words)) in ask(&console, &calls).iter().zip(refused) {
        assert!(answer["failed"] == true && text(&answer["error"]).contains(words), "{answer:#}");
    }
    let is_a_read = |request: &String| request.starts_with("GET") || request.contains("/plan?");
    assert!(relay.script().requests.iter().filter(|each| each.contains(" /v1/")).all(is_a_read));

    // The person's shell points elsewhere.
    let run = Console::at("127.0.0.1:1").shell(&text(&plan["command_for_a_person"]));
    assert_eq!(run.code, 0, "{}", run.said);
    assert_eq!(server.get("job/indexer")["TaskGroups"][0]["Tasks"][0]["Resources"]["MemoryMB"], 64);
}

#[test]
#[ignore = "needs the Python SDK: run tests/run"]
fn a_cluster_that_does_not_answer_is_unknown_to_an_assistant() {
    let answers =
        ask(&Console::at("127.0.0.1:1"), &json!([["check", {}], ["why", {"target": "web"}], ["top", {"sort": 1}]]));
    assert_eq!(answers[0]["status"], "unknown");
    assert!(text(&answers[1]["error"]).contains("cannot be read") && answers[2]["failed"] == true, "{answers:#?}");
}
