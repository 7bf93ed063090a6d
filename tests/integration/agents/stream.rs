//! An event stream that is open but late does not pass for live.

use std::process::{Child, Command};

use serde_json::json;

use crate::support::console::Console;
use crate::support::jobs::redis;
use crate::support::lab::{Agent, Lab};
use crate::support::mock::{Relay, answer};
use crate::support::pty::Terminal;
use crate::support::{text, until};

/// In front of one agent, with nginx's default buffering.
struct Nginx {
    url: String,
    process: Child,
}

impl Nginx {
    fn start(lab: &Lab, server: &Agent) -> Self {
        let (directory, address) = (lab.directory.path(), format!("{}:8080", server.ip));
        let temporary =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
        // Run as root, nginx looks up a default group that Debian lacks. For other users it ignores `user`.
        let config = format!(
            "user root; daemon off; master_process off; pid nginx.pid; error_log nginx.log; events {{}}
             http {{ access_log off; {} server {{ listen {address}; location / {{ proxy_pass {}; }} }} }}",
            temporary.concat(),
            server.url
        );
        std::fs::write(directory.join("nginx.conf"), config).unwrap();
        let mut command = Command::new(crate::support::lab::program("NOMADSCOPE_TEST_NGINX"));
        let process = command
            .current_dir(directory)
            .args(["-e", "nginx.log", "-c", "nginx.conf", "-p"])
            .arg(directory)
            .spawn()
            .unwrap();
        let nginx = Self { url: format!("http://{address}"), process };
        until("nginx", || std::net::TcpStream::connect(&address).is_ok());
        nginx
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn behind_a_buffering_nginx_changes_are_seen_and_the_cure_is_named() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&redis());
    let nginx = Nginx::start(&lab, &server);
    let console = Console::at(&nginx.url).impatient(&["service-missing"]);
    let watch = console.watch(&[]);
    for _ in 0..3 {
        watch.until("confirmed", "service-missing", &server.lose("cache", "default"));
    }
    let said = console.run(&["doctor"]).said;
    // These releases send the stream in chunks, which nginx passes on at once.
    if server.is_older_than(&[1, 10]) {
        return assert!(said.contains("east: live"), "{said}");
    }
    assert!(said.contains("east: polled") && said.contains("proxy_buffering off"), "{said}");
    Terminal::open(&console, &[], 80, 24).shows(&["POLLING: set proxy_buffering off", "polled"]);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_stream_that_delivers_nothing_is_noticed_and_taken_up_again_once_it_works() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&redis());
    let timeline = |watch: &crate::support::console::Watch, words: &str| {
        watch.events("timeline").iter().any(|line| text(&line["text"]).contains(words))
    };
    for are_all_silent in [false, true] {
        let relay = Relay::to(&server.url);
        relay.forge("/v1/event/stream", b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{}\n".to_vec());
        let watch = Console::at(&relay.url).impatient(&["service-missing"]).watch(&[]);
        if !are_all_silent {
            relay.script().forged.clear();
        }
        watch.until("confirmed", "service-missing", &server.lose("cache", "default"));
        assert!(timeline(&watch, "behind the server"));
        relay.script().forged.clear();
        until("the stream", || timeline(&watch, "following the event stream again"));
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn writes_that_have_no_event_do_not_make_the_stream_look_late() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&redis());
    server.put("namespace/quiet", &json!({"Name": "quiet"}));
    let console = Console::at(&server.url);
    let watches = [console.watch(&[]), console.watch(&["--namespace", "quiet"])];
    server.delete("job/redis");
    for _ in 0..6 {
        server.put("system/gc", &json!({}));
        server.put("operator/scheduler/configuration", &json!({"SchedulerAlgorithm": "spread"}));
        std::thread::sleep(std::time::Duration::from_secs(2));
    }
    for watch in watches {
        assert!(watch.events("timeline").iter().all(|line| line["topic"] != "connection"));
    }
}

#[test]
fn check_rides_out_a_passing_failure() {
    let (console, _demo) = Console::new().with_demo();
    let relay = Relay::to(&console.variables["NOMAD_ADDR"]);
    relay.forge("GET /v1/allocations", answer("500 Oops", "", "rpc error: EOF"));
    let report = std::thread::scope(|scope| {
        let check = scope.spawn(|| console.check(&["--address", &relay.url, "--region", "us-east", "--settle", "0s"]));
        until("a second try", || {
            relay.script().requests.iter().filter(|each| each.contains("GET /v1/allocations")).count() > 1
        });
        relay.script().forged.clear();
        check.join().unwrap()
    });
    assert!(report.json["findings"].to_string().contains("service-missing"), "{}", report.json);
}
