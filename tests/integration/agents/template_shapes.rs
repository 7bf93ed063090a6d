//! Templates in the shapes that people write, each with one reader whose client holds every change back.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{idle_task, job, with};
use crate::support::lab::{Lab, using};
use crate::support::{text, until};

/// These can be judged with no other reader to compare with.
#[rustfmt::skip]
const JUDGED: [(&str, &str); 36] = [
    ("nginx", r#"upstream a { {{ range service "pool" }}server {{ .Address }}:{{ .Port }}; {{ else }}server 127.0.0.1:65535;{{ end }} }"#),
    ("haproxy", "{{ range $i, $s := service \"pool\" }}server s{{ $i }} {{ $s.Address }}:{{ $s.Port }} check\n{{ end }}"),
    ("trimmed", "{{- range service \"pool\" }}\n{{ .Address -}} : {{- .Port }}\n{{- end }}"),
    ("commas", r#"HOSTS={{ range $i, $s := service "pool" }}{{ if $i }},{{ end }}{{ $s.Address }}:{{ $s.Port }}{{ end }}"#),
    ("urls", r#"[{{ range service "pool" }}"http://{{ .Address }}:{{ .Port }}/api", {{ end }}]"#),
    ("printf", r#"{{ range service "pool" }}{{ printf "%s:%d" .Address .Port }} {{ end }}"#),
    ("variable", r#"{{ $all := service "pool" }}{{ range $all }}{{ .Address }}:{{ .Port }} {{ end }}"#),
    ("with", r#"{{ with service "pool" }}list: {{ range . }}{{ .Address }}:{{ .Port }} {{ end }}{{ end }}"#),
    ("if", r#"{{ if service "pool" }}{{ range service "pool" }}{{ .Address }}:{{ .Port }} {{ end }}{{ else }}none{{ end }}"#),
    ("length", r#"{{ $all := service "pool" }}{{ if gt (len $all) 0 }}{{ range $all }}{{ .Address }}:{{ .Port }} {{ end }}{{ end }}"#),
    ("parentheses", r#"{{ range (service "pool") }}{{ .Address }}:{{ .Port }} {{ end }}"#),
    ("tag", r#"{{ range service "blue.pool" }}{{ .Address }}:{{ .Port }} {{ end }}"#),
    ("any-health", r#"{{ range service "pool" "any" }}{{ .Address }}:{{ .Port }} {{ end }}"#),
    ("near", r#"{{ range service "pool~_agent" }}{{ .Address }}:{{ .Port }} {{ end }}"#),
    ("weights", r#"{{ range service "pool" }}{{ .Address }}:{{ .Port }}{{ if .Tags | contains "slow" }} backup{{ end }} {{ end }}"#),
    ("two-pools", r#"{{ range service "steady" }}{{ .Address }}:{{ .Port }} {{ end }}{{ range service "pool" }}{{ .Address }}:{{ .Port }} {{ end }}"#),
    ("yaml", "{{ range service \"pool\" }}- host: {{ .Address }}\n  port: {{ .Port }}\n{{ end }}"),
    ("variables", "{{ range service \"pool\" }}DB_HOST={{ .Address }}\nDB_PORT={{ .Port }}\n{{ end }}"),
    ("json", r#"{{ range service "pool" }}{"host": {{ .Address | toJSON }}, "weight": 5, "port": {{ .Port }}}{{ end }}"#),
    ("port-first", "{{ range service \"pool\" }}port = {{ .Port }}\nhost = \"{{ .Address }}\"\n{{ end }}"),
    ("redis", "{{ range service \"pool\" }}replicaof {{ .Address }} {{ .Port }}\n{{ end }}"),
    ("host-only", "{{ range service \"pool\" }}allow {{ .Address }};\n{{ end }}"),
    ("own-port", r#"{{ range service "pool" }}{{ .Address }}:9100 {{ end }}"#),
    ("port-only", r#"{{ range service "pool" }}localhost:{{ .Port }} {{ end }}"#),
    ("first", r#"{{ with service "pool" }}{{ with index . 0 }}{{ .Address }}:{{ .Port }}{{ end }}{{ end }}"#),
    ("first-round", r#"{{ range $i, $s := service "pool" }}{{ if eq $i 0 }}{{ $s.Address }}:{{ $s.Port }}{{ end }}{{ end }}"#),
    ("indexed", r#"{{ with service "pool" }}addr={{ (index . 0).Address }}:{{ (index . 0).Port }}{{ end }}"#),
    ("indexed-apart", "h={{ with service \"pool\" }}{{ (index . 0).Address }}{{ end }}\np={{ with service \"pool\" }}{{ (index . 0).Port }}{{ end }}"),
    ("first-or-fallback", r#"API=http://{{- with service "pool" }}{{ with index . 0 }}{{ .Address }}:{{ .Port }}{{ end }}{{- else }}localhost:9{{- end }}"#),
    ("login", r#"{{ range service "pool" }}DSN=mysql://shop:pw@{{ .Address }}:{{ .Port }}/shop{{ end }}"#),
    ("in-a-line", r#"conn=host={{ range service "pool" }}{{ .Address }} {{ end }}dbname=shop"#),
    ("multiaddr", r#"{{ range service "pool" }}/ip4/{{ .Address }}/tcp/{{ .Port }} {{ end }}"#),
    ("comment", "{{ with service \"pool\" }}{{ with index . 0 }}# waits for {{ .Address }}:{{ .Port }}\n{{ end }}{{ end }}"),
    ("with-key", r#"size={{ keyOrDefault "size" "4" }} {{ range service "pool" }}{{ .Address }}:{{ .Port }} {{ end }}"#),
    ("by-tag", r#"{{ range $tag, $all := service "pool" | byTag }}{{ range $all }}{{ .Address }}:{{ .Port }} {{ end }}{{ end }}"#),
    ("filtered", r#"{{ range service "pool" }}{{ if .Tags | contains "blue" }}{{ .Address }}:{{ .Port }} {{ end }}{{ end }}"#),
];

/// These cannot, and must raise nothing.
#[rustfmt::skip]
const NOT_JUDGED: [(&str, &str); 6] = [
    ("bare-port", r#"{{ range service "pool" }}PORT={{ .Port }} {{ end }}"#),
    ("node-address", r#"{{ range service "pool" }}{{ .NodeAddress }} {{ end }}"#),
    ("count", r#"{{ len (service "pool") }}"#),
    ("all-services", "{{ range services }}{{ range service .Name }}{{ .Address }}:{{ .Port }} {{ end }}{{ end }}"),
    ("computed", r#"{{ range service (printf "%s" "pool") }}{{ .Address }}:{{ .Port }} {{ end }}"#),
    ("../secrets/env", r#"{{ range service "pool" }}{{ .Address }}:{{ .Port }} {{ end }}"#),
];

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_lone_reader_is_judged_in_most_shapes_and_a_current_one_raises_nothing() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let held = json!({"client": {"template": [{"wait": [{"min": "1h", "max": "1h"}]}]}});
    let _workers = [("current", json!({})), ("held", held)]
        .map(|(name, more)| lab.client(name, &[&server], with(using(&consul), more)));
    let register = |name: &str, number: u16| {
        let address = format!("10.0.0.{number}");
        consul.put(
            "agent/service/register",
            &json!({"ID": address, "Name": name, "Address": address, "Port": 7000 + number, "Tags": ["blue"]}),
        );
    };
    register("pool", 1);
    register("steady", 9);
    until("the pools", || consul.instances("steady").len() == 1);
    let template = |(name, text): &(&str, &str)| json!({"DestPath": format!("local/{name}"), "EmbeddedTmpl": text, "ChangeMode": "noop"});
    let task =
        with(idle_task(), json!({"Templates": JUDGED.iter().chain(&NOT_JUDGED).map(template).collect::<Value>()}));
    for name in ["current", "held"] {
        let there = json!({"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": name});
        server.run(&job(name, 1, json!({"Tasks": [task], "Constraints": [there]})));
    }
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url).impatient(&["template-stale"]);
    let watch = console.watch(&[]);

    register("pool", 2);
    register("pool", 3);
    consul.put("agent/service/deregister/10.0.0.1", &Value::Null);
    let stale = || -> BTreeSet<String> {
        let named =
            |finding: Value| format!("{} {}", text(&finding["subject"]["job"]), text(&finding["subject"]["file"]));
        watch.findings("suspected").chain(watch.findings("confirmed")).map(named).collect()
    };
    let expected: BTreeSet<String> = JUDGED.iter().map(|(name, _)| format!("held main/local/{name}")).collect();
    // Files are read at a limited rate, so they take longer than one wait allows.
    for part in [expected.len() / 3, expected.len() * 2 / 3, expected.len()] {
        until("stale files", || {
            eprintln!("not yet: {:?}", expected.difference(&stale()).collect::<Vec<_>>());
            stale().len() >= part
        });
    }
    assert_eq!(stale(), expected);
}
