//! The metrics and the shipped alerts, as Prometheus reads them.

use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::support::console::Console;
use crate::support::jobs::{job, task};
use crate::support::lab::{Lab, http, program};
use crate::support::until;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn an_outage_fires_the_shipped_alert() {
    let (prometheus, alerts) =
        (program("NOMADSCOPE_TEST_PROMETHEUS"), concat!(env!("CARGO_MANIFEST_DIR"), "/assets/alerts.yml"));
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let (metrics, address) = (format!("{}:9464", server.ip), format!("{}:9090", server.ip));
    let console = Console::at(&server.url);
    let _watch = console.watch(&["--listen", &metrics]);
    let config = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": [alerts],
        "scrape_configs": [{"job_name": "nomadscope", "static_configs": [{"targets": [metrics]}]}],
    });
    let mut command = Command::new(prometheus);
    command
        .arg("--config.file")
        .arg(console.write("prometheus.yml", &config.to_string()))
        .args(["--web.listen-address", &address]);
    let _prometheus = Running(command.current_dir(lab.directory.path()).stderr(Stdio::null()).spawn().unwrap());

    server.submit(&job("web", 1, json!({"Tasks": [task("main", "exit 1")]})));
    let client = http().build().unwrap();
    until("the alert", || {
        let firing =
            client.get(format!("http://{address}/api/v1/alerts")).send().and_then(reqwest::blocking::Response::text);
        firing.is_ok_and(|alerts| alerts.contains("NomadCritical") && alerts.contains("/east; run: nomadscope why"))
    });
}
