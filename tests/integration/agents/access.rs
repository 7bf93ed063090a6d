//! ACLs and TLS.

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{redis, with};
use crate::support::lab::{Agent, Lab, http};
use crate::support::mock::{Relay, tunnel_to};
use crate::support::pki::Authority;
use crate::support::{eventually, text};

pub fn bootstrap(server: &Agent) {
    let reply = eventually("ACL bootstrap", || server.try_call("PUT", "acl/bootstrap", &Value::Null).ok());
    server.token.replace(text(&reply["SecretID"]));
}

pub fn token(server: &Agent, name: &str, rules: &str) -> String {
    server.put(&format!("acl/policy/{name}"), &json!({"Name": name, "Rules": rules}));
    text(&server.put("acl/token", &json!({"Type": "client", "Policies": [name]}))["SecretID"])
}

#[track_caller]
fn assert_says(console: &Console, words: &str) {
    let run = console.run(&["check"]);
    assert!(run.code == 3 && run.said.contains(words), "{words:?} in {}", run.said);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn each_missing_piece_of_mutual_tls_and_acls_is_named() {
    let lab = Lab::new();
    let authority = Authority::new(lab.directory.path());
    let ((server_cert, server_key), (cert, key)) =
        (authority.issue("server.east.nomad"), authority.issue("cli.east.nomad"));
    let tls = json!({"http": true, "verify_https_client": true, "ca_file": authority.certificate, "cert_file": server_cert, "key_file": server_key});
    let mut server = lab.nomad(
        "east-1",
        "east",
        json!({"server": {"enabled": true, "bootstrap_expect": 1}, "acl": {"enabled": true}, "tls": tls}),
    );
    let identity = [&cert, &key].map(|path| std::fs::read(path).unwrap()).concat();
    server.http = http().identity(reqwest::Identity::from_pem(&identity).unwrap()).build().unwrap();
    bootstrap(&server);
    eventually("autopilot's first report", || server.peek("operator/autopilot/health")["Servers"].get(0).cloned());

    assert_says(&Console::at(&server.url.replace("https", "http")), "use https://");
    let mut console = Console::at(&server.url);
    for (words, variables) in [
        ("set NOMAD_CACERT", vec![("NOMAD_CACERT", &*authority.certificate)]),
        ("(server.east.nomad); set NOMAD_TLS_SERVER_NAME", vec![("NOMAD_TLS_SERVER_NAME", "server.east.nomad")]),
        ("set NOMAD_CLIENT_CERT", vec![("NOMAD_CLIENT_CERT", &*cert), ("NOMAD_CLIENT_KEY", &*key)]),
        ("set NOMAD_TOKEN", vec![("NOMAD_TOKEN", "00000000-0000-0000-0000-000000000000")]),
        (
            "check NOMAD_TOKEN",
            vec![("NOMAD_TOKEN", &*token(&server, "reader", include_str!("../../../assets/nomad-read-only.hcl")))],
        ),
    ] {
        assert_says(&console, words);
        console = variables.into_iter().fold(console, |console, (name, value)| console.with(name, value));
    }
    let doctor = console.run(&["doctor"]);
    let lines =
        ["connected", "yes  53 of 53 checks", "yes  read logs", "no   open a shell: the token lacks alloc-exec"];
    assert!(doctor.code == 0 && lines.iter().all(|line| doctor.out.contains(line)), "{}", doctor.said);
    let report = console.check(&[]);
    assert_eq!((report.code, &report.json["not_checked"]), (0, &json!([])));

    server.put("acl/token", &json!({"Type": "management", "Name": "night shift"}));
    let reader = console.variables.insert("NOMAD_TOKEN".into(), server.token.borrow().clone()).unwrap();
    let changes = console.run(&["changes"]).said;
    console = console.with("NOMAD_TOKEN", &reader);
    assert!(changes.contains("the ACL token night shift (") && !changes.contains(&*server.token.borrow()), "{changes}");

    let capture = console.run(&["capture", "secure.capture", "--duration", "0s"]);
    let played = Console::new().check(&["--from", console.home().join("secure.capture").to_str().unwrap()]);
    assert_eq!((played.code, &played.json["not_checked"]), (0, &json!([])), "{}", capture.said);

    let authorities = console.home().join("authorities");
    std::fs::create_dir_all(authorities.join("nomad")).unwrap();
    std::fs::copy(&authority.certificate, authorities.join("nomad/ca.pem")).unwrap();
    console.variables.remove("NOMAD_CACERT");
    console = console.with("NOMAD_CAPATH", authorities.to_str().unwrap()).with("NOMAD_CLIENT_KEY", &server_key);
    assert_says(&console, "is not the key of");
    let p521 = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512).unwrap();
    for (cert, key) in
        [authority.sign("large", std::time::Duration::from_hours(9000), &p521), authority.issue_version_1()]
    {
        console = console.with("NOMAD_CLIENT_CERT", &cert).with("NOMAD_CLIENT_KEY", &key);
        assert_eq!(console.check(&["--settle", "0s"]).code, 0, "{cert}");
    }

    // The name is only the proxy's to resolve, and the certificate is still checked against the server name.
    console = console.with("NOMAD_ADDR", "https://nomad.invalid:4646");
    for scheme in ["http", "socks5"] {
        let (proxy, asked) = tunnel_to(&format!("{}:4646", server.ip));
        console = console.with("HTTPS_PROXY", &format!("{scheme}://{proxy}"));
        assert_eq!(console.check(&["--settle", "0s"]).code, 0, "{scheme}");
        let [target, hello] = asked.lock().unwrap()[0].clone();
        assert!(target.contains("nomad.invalid"), "{scheme}: {target}");
        assert_eq!(hello.contains("server.east.nomad"), scheme == "http");
    }
    assert_says(&console.with("NOMAD_TLS_SERVER_NAME", "server.west.nomad"), "is for another name");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_token_for_one_namespace_finds_what_it_can_and_says_what_it_cannot() {
    let (lab, acl) = (Lab::new(), json!({"acl": {"enabled": true}}));
    let server = lab.region("east", 1, None, &acl).remove(0);
    bootstrap(&server);
    let _worker = lab.client("worker", &[&server], acl);
    server.put("namespace/team", &json!({"Name": "team"}));
    server.run(&with(redis(), json!({"Namespace": "team"})));
    let narrow = token(&server, "team", "namespace \"team\" { policy = \"read\" }\nnode { policy = \"read\" }");
    let watch = Console::at(&server.url).with("NOMAD_TOKEN", &narrow).impatient(&["service-missing"]).watch(&[]);
    watch.until("confirmed", "service-missing", &server.lose("cache", "team"));
    let printed = watch.0.lines().concat();
    assert!(printed.contains("some namespaces may be hidden") && !printed.contains(&narrow));

    for (name, rule, is_hidden) in [
        ("a", "policy = \"deny\"", true),
        ("b", "capabilities = [\"list-jobs\"]", true),
        ("c", "policy = \"write\"", false),
    ] {
        let rules = format!("{}\nnamespace \"team\" {{ {rule} }}", include_str!("../../../assets/nomad-read-only.hcl"));
        let said = Console::at(&server.url)
            .with("NOMAD_TOKEN", &token(&server, name, &rules))
            .run(&["check", "--settle", "0s"])
            .said;
        assert_eq!(said.contains("the namespace team, which is hidden"), is_hidden, "{rule}: {said}");
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn consuls_silent_filtering_is_not_taken_for_health() {
    let lab = Lab::new();
    let authority = Authority::new(lab.directory.path());
    let (cert, key) = authority.issue("server.dc1.consul");
    let acl =
        json!({"enabled": true, "default_policy": "deny", "tokens": {"master": "root-token", "agent": "root-token"}});
    let consul =
        lab.consul("consul-1", json!({"acl": acl, "ports": {"https": 8501}, "cert_file": cert, "key_file": key}));
    consul.token.replace("root-token".into());
    let consul = consul.in_catalog();
    eventually("autopilot's first report", || consul.try_call("GET", "operator/autopilot/health", &Value::Null).ok());
    let token = |name: &str, rules: &str| {
        consul.put("acl/policy", &json!({"Name": name, "Rules": rules}));
        text(&consul.put("acl/token", &json!({"Policies": [{"Name": name}]}))["SecretID"])
    };
    let console =
        Console::new().with("CONSUL_HTTP_ADDR", &format!("{}:8501", consul.ip)).with("CONSUL_HTTP_SSL", "true");
    let console =
        console.with("CONSUL_CACERT", &authority.certificate).with("CONSUL_TLS_SERVER_NAME", "server.dc1.consul");
    let anonymous = console.run(&["check", "--no-nomad"]);
    assert!(anonymous.code == 3 && anonymous.said.contains("CONSUL_HTTP_TOKEN"), "{}", anonymous.said);
    let narrow = token("narrow", "node_prefix \"\" { policy = \"read\" }\nservice \"consul\" { policy = \"read\" }");
    assert!(console.run(&["check", "--no-nomad", "--consul-token", &narrow]).out.contains("some may be hidden"));
    let file = console.write("token", &token("reader", include_str!("../../../assets/consul-read-only.hcl")));
    let console = console.with("CONSUL_HTTP_TOKEN_FILE", file.to_str().unwrap());
    let doctor = console.run(&["doctor", "--no-nomad"]).said;
    assert!(doctor.contains("no   remove any registration: the token lacks service:write"), "{doctor}");
    let report = console.check(&["--no-nomad"]);
    assert_eq!((report.code, &report.json["not_checked"]), (0, &json!([])));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_consul_without_acls_allows_everything_and_gets_no_question_that_it_logs_as_an_error() {
    let lab = Lab::new();
    let consul = lab.consul_server();
    let relay = Relay::to(&consul.url);
    let console = Console::new().with("CONSUL_HTTP_ADDR", &relay.url);
    assert_eq!(console.check(&["--no-nomad"]).code, 0);
    let asked = relay.script().requests.concat();
    assert!(!asked.contains("access-test") && !asked.contains("/acl/"), "{asked}");
    let doctor = console.run(&["doctor", "--no-nomad"]).said;
    assert!(doctor.contains("yes  save a snapshot"), "{doctor}");
}
