//! Stale templates.

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{job, redis, rendering, with};
use crate::support::lab::{Agent, Lab, using};
use crate::support::text;

pub const UPSTREAMS: &str =
    "# {{ env \"NOMAD_ALLOC_ID\" }}\n{{ range service \"pool\" }}server {{ .Address }}:{{ .Port }}\n{{ end }}";

/// Three clients, the last of which renders once and then holds every change back.
pub fn workers(lab: &std::rc::Rc<Lab>, server: &Agent, consul: &Agent) -> [Agent; 3] {
    let held = json!({"client": {"template": [{"wait": [{"min": "1h", "max": "1h"}]}]}});
    [("worker-1", json!({})), ("worker-2", json!({})), ("held", held)]
        .map(|(name, more)| lab.client(name, &[server], with(using(consul), more)))
}

/// Runs one allocation on each client, and returns the id of the one that is held.
pub fn spread(server: &Agent, id: &str, template: &str) -> String {
    let spec = job(id, 3, json!({"Tasks": [rendering(template)], "Constraints": [{"Operand": "distinct_hosts"}]}));
    text(&server.run(&spec).iter().find(|each| each["NodeName"] == "held").unwrap()["ID"])
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn only_the_held_allocation_is_blamed_whatever_the_templates_shape() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _workers = workers(&lab, &server, &consul);
    let register = |id: &str, address: &str, tag: &str| {
        consul.put(
            "agent/service/register",
            &json!({"ID": id, "Name": "pool", "Address": address, "Port": 7000, "Tags": [tag]}),
        );
    };
    register("leaving", "db-1.example", "blue");
    register("staying", "10.0.0.1", "green");
    server.run(&redis());
    let each = "}}{{ .Address }}:{{ .Port }} {{ end }}";
    let plain = spread(&server, "plain", UPSTREAMS);
    let native = spread(&server, "native", &format!("{{{{ range nomadService \"cache\" {each}"));
    spread(&server, "tagged", &format!("{{{{ range service \"green.pool\" {each}"));
    spread(&server, "chosen", &format!("{{{{ range nomadService 1 (env \"NOMAD_ALLOC_ID\") \"cache\" {each}"));
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url).impatient(&["template-stale"]);
    let report = console.check(&[]);
    assert_eq!((&report.json["findings"], &report.json["not_checked"]), (&json!([]), &json!([])));

    let watch = console.watch(&[]);
    register("arriving", "fd00::7", "blue");
    consul.put("agent/service/deregister/leaving", &Value::Null);
    server.put("job/redis/scale", &json!({"Count": 4, "Target": {"Group": "app"}}));
    let evidence = watch.until("confirmed", "template-stale", &plain)["evidence"].to_string();
    assert!(
        evidence.contains("lacks [fd00::7]:7000") && evidence.contains("still has db-1.example:7000"),
        "{evidence}"
    );
    watch.until("confirmed", "template-stale", &native);
    let fresh_look = console.check(&[]);
    assert_eq!(fresh_look.findings("template-stale").len(), 2, "{}", fresh_look.json);
    assert_eq!(watch.alarms().len(), 2, "{:?}", watch.alarms());
}
