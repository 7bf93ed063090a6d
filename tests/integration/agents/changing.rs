//! `act set` and `act edit` on real agents.

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::job;
use crate::support::lab::Lab;
use crate::support::{items, text};

const SOURCE: &str = r#"variable "password" {}
job "api" {
  datacenters = ["dc1"]
  # Kept by the platform team.
  group "app" {
    count = 1
    task "main" {
      driver = "raw_exec"
      config { command = "/bin/cat" }
      env { PASSWORD = var.password }
      resources {
        cpu    = 20
        memory = 32
      }
    }
  }
}
"#;

fn memory(job: &Value) -> &Value {
    &job["TaskGroups"][0]["Tasks"][0]["Resources"]["MemoryMB"]
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn set_changes_one_field_and_keeps_counts_policies_and_what_is_not_modelled() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let scaling = json!({"Min": 1, "Max": 9, "Policy": {"cooldown": "2m"}});
    server.run(&job("api", 1, json!({"Scaling": scaling, "Meta": {"owner": "payments"}, "Affinities": [{"LTarget": "${node.datacenter}", "Operand": "=", "RTarget": "dc1", "Weight": 10}]})));
    server.put("job/api/scale", &json!({"Count": 2, "Target": {"Group": "app"}}));
    server.deployment("api", 1, "successful");
    let (console, mut expected) = (Console::at(&server.url), server.get("job/api"));

    console.refuses(&["act", "set", "api", "--memory", "32", "--dry-run"], "already has that");
    console.refuses(&["act", "set", "api", "--image", "a:1", "--dry-run"], "has no image");
    let too_much = console.run(&["act", "set", "api", "--memory", "9000000", "--dry-run"]);
    assert!(too_much.said.contains("cannot place"), "{}", too_much.said);
    let said = console.applies(&["act", "set", "api", "--memory", "48", "--wait"]);
    assert!(
        ["32 → 48", "your repository", "-memory = 32\n+memory = 48", "healthy"].iter().all(|part| said.contains(part)),
        "{said}"
    );
    expected["TaskGroups"][0]["Tasks"][0]["Resources"]["MemoryMB"] = json!(48);
    let mut groups = [expected, server.get("job/api")].map(|job| job["TaskGroups"].clone());
    for own in &mut groups {
        own[0]["Scaling"].as_object_mut().unwrap().retain(|name, _| !name.ends_with("Index"));
    }
    assert_eq!(groups[0], groups[1]);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn an_edit_keeps_variables_and_counts_and_outlasts_a_typo_and_a_race() {
    let lab = Lab::new();
    let server = lab.server();
    let console = Console::at(&server.url);
    console.write("api.hcl", SOURCE);
    server.cli(console.home(), &["job", "run", "-detach", "-var", "password=hunter2-x9", "api.hcl"]);
    let scratch = console.write("tmp/.keep", "").with_file_name("");
    let editor = console.home().join("editor");
    let console = console.with("VISUAL", &format!("sh {}", editor.display())).with("TMPDIR", scratch.to_str().unwrap());
    let edit = |script: &str| {
        console.write("editor", &format!("stat -c %a \"$1\" >mode; cp \"$1\" opened; {script}"));
        console.run(&["act", "edit", "api", "--confirm", "api"])
    };
    let opened = || std::fs::read_to_string(console.home().join("opened")).unwrap();
    if server.is_older_than(&[1, 6]) {
        let run = edit(r#"sed -i 's/"MemoryMB": 32/"MemoryMB": 64/' "$1""#);
        return assert!(run.code == 0 && *memory(&server.get("job/api")) == 64, "{}", run.said);
    }

    let typo = edit(r#"sed -i 's/memory = 32/memory = = 64/' "$1""#);
    assert!(typo.code == 1 && typo.said.contains("Your edit is kept"), "{}", typo.said);
    assert!(opened().contains("# Kept by the platform team.") && opened().contains("var.password"));
    assert_eq!(std::fs::read_to_string(console.home().join("mode")).unwrap(), "600\n");

    // With no client its deployment never ends, and Nomad scales no job during one.
    server.put(&format!("deployment/fail/{}", server.deployment("api", 0, "running")), &json!({}));
    let scale = format!(r#"curl -s -d '{{"Count": 3, "Target": {{"Group": "app"}}}}' {}/v1/job/api/scale"#, server.url);
    let race = edit(&format!(r#"sed -i 's/= = 64/= 64/' "$1"; {scale}"#));
    assert!(race.code == 1 && race.said.contains("has changed since you opened it"), "{}", race.said);
    assert_eq!(*memory(&server.get("job/api")), 32);

    let done = edit("true");
    assert!(
        done.code == 0 && done.said.contains("+        memory = 64") && !done.said.contains("hunter2"),
        "{}",
        done.said
    );
    let job = server.get("job/api");
    assert_eq!([memory(&job), &job["TaskGroups"][0]["Count"]], [64, 3]);
    assert_eq!(job["TaskGroups"][0]["Tasks"][0]["Env"]["PASSWORD"], "hunter2-x9");
    assert!(
        text(&server.get(&format!("job/api/submission?version={}", job["Version"]))["Source"]).contains("# Kept by")
    );
    assert!(!format!("{:?}", console.audit()).contains("hunter2"));
    let left = |path| std::fs::read_dir(path).unwrap().count();
    assert_eq!([left(scratch), left(console.home().join(".local/state/nomadscope/edits"))], [1, 0]);
    assert_eq!(items(&server.get("job/api/versions")["Versions"]).len(), 3);
}
