//! Workload identities: as tasks use them with Vault, and as the console's own token.

use serde_json::{Value, json};

use super::access::bootstrap;
use crate::support::console::Console;
use crate::support::jobs::{idle_task, job, task, with};
use crate::support::lab::Lab;
use crate::support::{eventually, until};

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_sealed_vault_is_the_cause_of_a_job_that_cannot_start() {
    let lab = Lab::new();
    let identity = json!({"vault": [{"enabled": true, "default_identity": {"aud": ["vault.io"], "ttl": "1h"}}]});
    let server = lab.region("east", 1, None, &identity).remove(0);
    let vault = lab.vault();
    let put = |path: &str, body: Value| {
        let request = || {
            vault.http.put(format!("{}/v1/{path}", vault.url)).header("X-Vault-Token", "root").body(body.to_string())
        };
        until(path, || request().send().is_ok_and(|reply| reply.status().is_success()));
    };
    put("sys/auth/jwt-nomad", json!({"type": "jwt"}));
    put("auth/jwt-nomad/config", json!({"jwks_url": format!("{}/.well-known/jwks.json", server.url)}));
    put(
        "auth/jwt-nomad/role/tasks",
        json!({"role_type": "jwt", "bound_audiences": ["vault.io"], "user_claim": "nomad_job_id"}),
    );
    let options = json!({"fingerprint.denylist": "env_aws,env_gce,env_azure,env_digitalocean"});
    let _worker = lab.client(
        "worker",
        &[&server],
        json!({"client": {"options": options}, "vault": [{"enabled": true, "address": vault.url}]}),
    );
    let group = json!({"Tasks": [with(idle_task(), json!({"Vault": {"Role": "tasks"}}))]});
    server.run(&job("early", 1, group.clone()));
    let console = Console::at(&server.url);
    console.why("early", &["\"healthy\""]);

    put("sys/seal", json!({}));
    server.submit(&job("payroll", 1, group));
    assert_eq!(console.why("payroll", &["Vault is sealed, which stops"]).chain(), ["payroll", "Vault"]);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn doctor_shows_the_rights_of_a_workload_identity() {
    let (lab, acl) = (Lab::new(), json!({"acl": {"enabled": true}}));
    let server = lab.region("east", 1, None, &acl).remove(0);
    bootstrap(&server);
    let _worker = lab.client("worker", &[&server], acl);
    let rules = include_str!("../../../assets/nomad-read-only.hcl");
    server.put(
        "acl/policy/scope",
        &json!({"Name": "scope", "Rules": rules, "JobACL": {"Namespace": "default", "JobID": "scope"}}),
    );
    let file = lab.directory.path().join("identity");
    let main = task("main", &format!("printf %s \"$NOMAD_TOKEN\" > {}; exec sleep 600", file.display()));
    server.run(&job("scope", 1, json!({"Tasks": [with(main, json!({"Identity": {"Env": true}}))]})));
    let token = eventually("the identity", || std::fs::read_to_string(&file).ok().filter(|token| !token.is_empty()));
    let run = Console::at(&server.url).with("NOMAD_TOKEN", &token).run(&["doctor"]);
    assert!(run.code == 0 && run.out.contains("no   open a shell") && !run.out.contains("expired"), "{}", run.said);
}
