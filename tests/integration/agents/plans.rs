//! Actions that did more, or less, than their plan said.

use serde_json::{Value, json};

use super::access::{bootstrap, token};
use super::looking::select;
use crate::support::console::Console;
use crate::support::jobs::{SECOND, checked, idle_task, job, one_try, rendering, service, task, with};
use crate::support::lab::{Agent, Lab, using};
use crate::support::mock::{Relay, answer};
use crate::support::pty::Terminal;
use crate::support::{items, text, until};

fn versions(server: &Agent, job: &str) -> Vec<Value> {
    server.running(job).iter().map(|each| each["JobVersion"].clone()).collect()
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_move_after_a_failed_rollout_is_refused_and_the_revert_that_it_offers_keeps_todays_count() {
    let lab = Lab::new();
    let server = lab.server();
    let _workers = ["c1", "c2"].map(|name| lab.client(name, &[&server], json!({})));
    let version = |count, script, mode: &str| {
        let main = with(task("main", script), json!({"Env": {"MODE": mode, "DB_PASSWORD": "made-up-hunter2"}}));
        job("shop", count, with(one_try(script), json!({"Tasks": [main], "Update": {"MaxParallel": 1}})))
    };
    server.run(&version(1, "exec sleep 600", "plain"));
    server.run(&version(3, "exec sleep 600", "plain"));
    server.submit(&version(3, "exit 1", "fancy"));
    until("the first to fail", || {
        server.running("shop").len() == 2 && server.get("allocations").to_string().contains("\"failed\"")
    });
    let _ = server.try_call(
        "PUT",
        &format!("deployment/fail/{}", text(&server.get("job/shop/deployment")["ID"])),
        &Value::Null,
    );
    let (console, good) = (Console::at(&server.url), server.running("shop").remove(0));
    let (id, node) = (text(&good["ID"]), text(&good["NodeName"]));
    for action in [
        &["reschedule", &id, "--confirm", &id[..8]][..],
        &["drain", &node, "--confirm", &node],
        &["scale", "shop", "4", "--dry-run"],
    ] {
        console.refuses(
            &[&["act"], action].concat(),
            "version 2, which failed; version 1 is the one to revert to. Run `nomadscope act revert",
        );
    }
    assert_eq!(versions(&server, "shop"), [1, 1]);
    assert_eq!(console.run(&["act", "reschedule", &id, "--force", "--dry-run"]).code, 0);

    let mut terminal = Terminal::open(&console, &[&id[..8]], 100, 30);
    select(terminal.shows(&["ALLOCATION"]).press("X"), "reschedule the allocation");
    terminal
        .press("\r")
        .shows(&["WORST", "would be replaced by version 2", "REFUSED"])
        .press("!")
        .shows(&["To go ahead"])
        .press("\x1b");
    select(terminal.shows(&["Cancelled"]), "reschedule the allocation");
    terminal.press("\r").shows(&["REFUSED"]).press("X").shows(&["revert shop from version 2 to 1", "To go ahead"]);

    let said = console.applies(&["act", "revert", "shop", "0", "--wait"]);
    assert!(said.contains("app.main.Env.MODE") && said.contains("Today's counts stay: 3 of app (it had 1)"), "{said}");
    assert!(!format!("{said}{:?}", console.audit()).contains("hunter2"));
    assert_eq!(versions(&server, "shop"), [3, 3, 3]);
    console.refuses(&["act", "revert", "shop", "0"], "--old-counts");
    console.applies(&["act", "revert", "shop", "0", "--old-counts", "--wait"]);
    assert_eq!(versions(&server, "shop"), [4]);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_plan_reads_every_namespace_that_it_touches_and_is_refused_where_the_token_cannot() {
    let lab = Lab::new();
    let acl = json!({"acl": {"enabled": true}});
    let server = lab.region("east", 1, None, &acl).remove(0);
    bootstrap(&server);
    let _worker = lab.client("worker", &[&server], acl.clone());
    server.put("namespace/billing", &json!({"Name": "billing"}));
    let billing = |job| with(job, json!({"Namespace": "billing"}));
    server.run(&billing(job("db", 1, json!({"Services": [service("db", "nomad")]}))));
    let _spare = lab.client("spare", &[&server], acl);
    server.run(&billing(job(
        "api",
        1,
        json!({"Tasks": [rendering(r#"{{ range nomadService "db" }}{{ .Port }}{{ end }}"#)]}),
    )));
    server.run(&billing(job("archive", 1, json!({}))));
    server.delete("job/archive?namespace=billing");
    until("the job to end", || server.get("job/archive?namespace=billing")["Status"] == "dead");

    let narrowed =
        Console::at(&server.url).with("NOMAD_TOKEN", &server.token.borrow()).with("NOMAD_NAMESPACE", "default");
    assert!(narrowed.run(&["act", "gc", "--dry-run"]).out.contains("billing/archive can no longer be started"));
    let drain = narrowed.run(&["act", "drain", "worker", "--dry-run"]).out;
    assert!(
        drain.contains("last healthy instance of billing/db") && drain.contains("billing/api may go down"),
        "{drain}"
    );
    assert!(narrowed.run(&["capacity", "--without", "worker"]).out.contains("billing/db.app"));
    let mut terminal = Terminal::open(&narrowed, &["worker"], 120, 50);
    select(terminal.shows(&["NODE worker"]).press("X"), "drain the node");
    terminal.press("\r").shows(&["After how long"]).press("\r").shows(&["billing/db.app", "needs billing/db"]);

    let rules = r#"namespace "default" { policy = "write" } node { policy = "write" }"#;
    let limited = Console::at(&server.url).with("NOMAD_TOKEN", &token(&server, "limited", rules));
    limited.refuses(&["act", "drain", "worker", "--confirm", "worker"], "also moves what the plan cannot see");
    assert_eq!(server.node("worker")["SchedulingEligibility"], "eligible");
    limited.applies(&["act", "drain", "worker", "--force"]);
    assert!(text(&limited.audit()[0]["why"]).contains("forced, although"));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn an_action_is_done_only_if_what_it_starts_becomes_healthy() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = lab.client("worker", &[&server], using(&consul));
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url);
    let fault = lab.directory.path().join("fault");

    let mut group = with(checked("consul", 0, &fault), json!({"Update": {"HealthyDeadline": 12 * SECOND}}));
    let script = &mut group["Tasks"][0]["Config"]["args"][1];
    *script = format!("[ $NOMAD_ALLOC_INDEX = 1 ] && exec sleep 600; {}", text(script)).into();
    server.run(&job("web", 1, group));
    console.refuses(
        &["act", "scale", "web", "2", "--confirm", "web"],
        "not fixed: scale web.app from 1 to 2; web.app has 1 of 2 healthy",
    );
    server.delete("job/web");

    let dying = lab.directory.path().join("dying");
    let script = format!("sleep 3; while [ ! -e {} ]; do sleep 0.2; done; exit 1", dying.display());
    let once_a_day = json!({"Attempts": 1, "Interval": 86_400 * SECOND, "Delay": 3600 * SECOND, "DelayFunction": "constant", "Unlimited": false});
    server.run(&job(
        "mail",
        1,
        with(one_try(&script), json!({"ReschedulePolicy": once_a_day, "Update": {"MaxParallel": 0}})),
    ));
    console.applies(&["act", "stop", "mail"]);
    console.refuses(&["act", "evaluate", "mail"], "is stopped");
    std::fs::write(&dying, "").unwrap();
    console.refuses(&["act", "start", "mail", "--confirm", "mail"], "not fixed: start mail");
    console.refuses(&["act", "evaluate", "mail", "--confirm", "mail"], "not fixed: evaluate mail");
    std::fs::remove_file(&dying).unwrap();
    assert!(console.applies(&["act", "evaluate", "mail"]).contains("mail.app has 1 of 1 healthy"));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn consul_maintenance_predicts_the_groups_that_leave_discovery() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = lab.client("worker", &[&server], using(&consul));
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url);
    server.run(&job("web", 2, checked("consul", 0, &lab.directory.path().join("fault"))));
    let planned = console.run(&["act", "maintenance", "on", "consul-1", "--dry-run", "-o", "json"]);
    let group = &serde_json::from_str::<Value>(&planned.out).expect(&planned.said)["groups"][0];
    assert_eq!(
        json!([group["region"], group["now"]["healthy"], group["after"]["most_healthy"]]),
        json!(["east", 2, 0])
    );
    assert!(console.applies(&["act", "maintenance", "on", "consul-1"]).contains("last healthy instance of web.app"));
    console.why("web", &["0 of 2 healthy"]);
    assert!(console.applies(&["act", "maintenance", "off", "consul-1"]).contains("0–2/2"));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_system_allocation_comes_back_a_run_is_stopped_with_its_job_and_a_signal_spares_a_finished_task() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let console = Console::at(&server.url);
    let old = server.run(&with(job("shipper", 1, json!({})), json!({"Type": "system"}))).remove(0);
    console.applies(&["act", "reschedule", &text(&old["ID"])]);
    assert_ne!(server.running("shipper")[0]["ID"], old["ID"]);
    let audit = server.run(&with(job("audit", 1, json!({"Update": null})), json!({"Type": "sysbatch"}))).remove(0);
    console.refuses(&["act", "reschedule", &text(&audit["ID"])], "does not replace");

    let yearly = json!({"Type": "batch", "Periodic": {"Enabled": true, "Spec": "@yearly", "SpecType": "cron"}});
    server.submit(&with(job("nightly", 1, json!({"Update": null})), yearly));
    console.applies(&["act", "run-now", "nightly"]);
    let runs = || {
        items(&server.get("allocations"))
            .iter()
            .filter(|each| text(&each["JobID"]).starts_with("nightly/") && each["ClientStatus"] == "running")
            .count()
    };
    until("the run", || runs() == 1);
    assert!(console.run(&["act", "stop", "nightly", "--keep-runs", "--dry-run"]).out.contains("that have begun go on"));
    console.applies(&["act", "stop", "nightly"]);
    assert_eq!(runs(), 0);

    let heard = lab.directory.path().join("heard");
    let main = task("main", &format!("trap 'touch {}' HUP; while true; do sleep 0.2; done", heard.display()));
    let init = with(task("init", "true"), json!({"Lifecycle": {"Hook": "prestart"}}));
    let allocation = server.run(&job("web", 1, json!({"Tasks": [init, main]}))).remove(0);
    console.applies(&["act", "signal", &text(&allocation["ID"]), "HUP"]);
    until("the signal", || heard.exists());
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_gateway_error_leaves_the_outcome_unknown_and_a_job_that_needs_a_vault_token_is_not_promised_a_start() {
    let lab = Lab::new();
    let server = lab.server();
    server.submit(&with(job("payroll", 1, json!({"Update": null})), json!({"Type": "batch", "ParameterizedJob": {}})));
    let relay = Relay::to(&server.url);
    let console = Console::at(&relay.url);
    relay.script().forwards_forged = true;
    relay.forge("/payroll/dispatch", answer("504 Gateway Timeout", "", "upstream request timeout"));
    let run = console.run(&["act", "dispatch", "payroll", "--confirm", "payroll"]);
    assert!(run.said.contains("outcome unknown") && run.said.contains("was launched"), "{}", run.said);
    assert_eq!(items(&server.get("jobs")).len(), 2);

    // What servers before 1.10 answer with `allow_unauthenticated = false`.
    relay.script().forwards_forged = false;
    server.submit(&job("vaulted", 1, json!({"Tasks": [idle_task()]})));
    let forge_job = |path: &str, pointer: &str| {
        let mut stored = server.get(path);
        *stored.pointer_mut(pointer).unwrap() = json!({"Policies": ["app"]});
        relay.forge(&format!("GET /v1/{path}?"), answer("200 OK", "X-Nomad-Index: 1\r\n", stored.to_string()));
    };
    forge_job("job/vaulted", "/TaskGroups/0/Tasks/0/Vault");
    relay.forge(
        "/vaulted/plan",
        answer("500 Internal Server Error", "", "Vault used in the job but missing Vault token"),
    );
    let stop = console.run(&["act", "stop", "vaulted", "--dry-run"]).out;
    assert!(stop.contains("cannot start vaulted again") && !stop.contains("can be started"), "{stop}");
    server.delete("job/vaulted");
    relay.script().forged.retain(|(on, _)| on.ends_with("/plan"));
    forge_job("job/vaulted/versions", "/Versions/1/TaskGroups/0/Tasks/0/Vault");
    console.refuses(&["act", "start", "vaulted", "--dry-run"], "VAULT_TOKEN");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn the_repair_that_an_incident_recommends_is_for_the_stopped_dependency_and_not_for_the_job_that_it_hurt() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&job("orders-db", 1, json!({"Services": [service("orders", "nomad")]})));
    let script = "while [ -s local/upstreams ]; do sleep 0.2; done; echo 'error: no route to orders' >&2; exit 1";
    let caller = with(rendering(r#"{{ range nomadService "orders" }}{{ .Port }}{{ end }}"#), task("main", script));
    server.run(&job("checkout-api", 1, json!({"Tasks": [caller]})));
    let console = Console::at(&server.url);
    let mut terminal = Terminal::open(&console, &[], 140, 40);
    server.delete("job/orders-db");
    terminal.shows(&["orders-db is stopped"]).press("X").shows(&["›start the job: orders-db  (recommended)"]);
}
