//! A bridge network with a Connect sidecar. `tests/run` gives these tests a network of their own.

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{idle_task, job, task, with};
use crate::support::lab::{Lab, program, using};
use crate::support::mock::{Relay, answer};
use crate::support::{text, until};

#[test]
#[ignore = "needs root and the CNI plugins: run tests/run"]
fn a_lost_sidecar_entry_is_found_and_a_whole_mesh_service_raises_nothing() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let relay = Relay::to(&consul.url);
    // The path of a sidecar's socket must be short, and this `/run` is the test's own.
    let settings = json!({
        "client": {"cni_path": program("NOMADSCOPE_TEST_CNI"), "bridge_network_subnet": "127.0.64.0/20", "alloc_dir": "/run/alloc"},
        "consul": {"address": relay.url.trim_start_matches("http://")},
    });
    let _worker = lab.client("worker", &[&server], with(using(&consul), settings));
    // Not every build of the plugins tells its version, and a job's own constraints replace the implicit ones.
    let any_version =
        |name| json!({"LTarget": format!("${{attr.plugins.cni.version.{name}}}"), "Operand": "!=", "RTarget": "0"});
    let proxy = json!({"Kind": "connect-proxy:orders", "Lifecycle": {"Hook": "prestart", "Sidecar": true}});
    let connect = json!({"SidecarService": {"DisableDefaultTCPCheck": true}});
    let group = json!({
        "Networks": [{"Mode": "bridge"}],
        "Constraints": (["bridge", "firewall", "host-local", "loopback", "portmap"].map(any_version)),
        "Services": [{"Name": "orders", "Provider": "consul", "PortLabel": "8080", "Connect": connect}],
        "Tasks": [idle_task(), with(task("connect-proxy-orders", "exec sleep 600"), proxy)],
    });
    server.run(&job("orders", 1, group));
    until("the sidecar's entry", || consul.instances("orders-sidecar-proxy").len() == 1);
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url);
    console.why("orders", &["\"healthy\"", "1 of 1 healthy"]);

    let watch = console.watch(&[]);
    let entry = consul.instances("orders-sidecar-proxy").remove(0);
    relay.forge("PUT /v1/agent/service/register", answer("500 Internal Server Error", "", "not now"));
    consul.put(&format!("agent/service/deregister/{entry}"), &Value::Null);
    let finding = watch.until("suspected", "service-missing", "orders-sidecar-proxy");
    assert_eq!(text(&finding["subject"]["service_id"]), entry);
}
