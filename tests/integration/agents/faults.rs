//! Whatever goes wrong between the console and the cluster, the picture is marked old and then becomes right again.

use std::time::Duration;

use serde_json::json;

use super::access::{bootstrap, token};
use crate::support::console::{Console, Watch};
use crate::support::jobs::{job, service};
use crate::support::lab::{Agent, Lab};
use crate::support::mock::{ENDLESS, Relay, answer};
use crate::support::{items, signal, text, until};

fn run_cache(server: &Agent) {
    server.run(&job("redis", 8, json!({"Services": [service("cache", "nomad")]})));
}

/// The fault begins, a registration is lost unseen, and the gap is announced. Then the fault ends.
fn ride_out(watch: &Watch, server: &Agent, name: &str, begin: impl FnOnce(), end: impl FnOnce()) {
    let gaps =
        || watch.events("not_checked").iter().filter(|line| line.to_string().contains("service-missing")).count();
    let (announced, recovered) = (gaps(), watch.events("checked_again").len());
    begin();
    let allocation = server.lose("cache", "default");
    until(&format!("the gap of {name}"), || gaps() > announced);
    end();
    watch.until("confirmed", "service-missing", &allocation);
    until(&format!("the end of the gap of {name}"), || watch.events("checked_again").len() > recovered);
    assert!(watch.findings("cleared").all(|finding| finding["rule"] != "service-missing"), "{name}");
}

fn survives(faults: Vec<(&str, &str, Vec<u8>)>) {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    run_cache(&server);
    let relay = Relay::to(&server.url);
    let watch = Console::at(&relay.url).impatient(&["service-missing"]).watch(&[]);
    for (name, on, reply) in faults {
        let begin = || {
            relay.forge(on, reply);
            relay.cut();
        };
        // Where only the stream is at fault, polling may take over before a gap is worth announcing.
        if on == "GET /" {
            ride_out(&watch, &server, name, begin, || relay.script().forged.clear());
        } else {
            begin();
            watch.until("confirmed", "service-missing", &server.lose("cache", "default"));
        }
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn errors_and_web_pages_are_ridden_out() {
    survives(vec![
        ("429", "GET /", answer("429 Too Many Requests", "", "Your IP is issuing too many concurrent connections")),
        ("500", "GET /", answer("500 Internal Server Error", "", "rpc error: EOF")),
        ("a web page", "GET /", answer("200 OK", "Content-Type: text/html\r\n", "<html>")),
    ]);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn truncated_deep_and_endless_replies_are_ridden_out() {
    survives(vec![
        ("a truncated reply", "GET /", answer("200 OK", "", "[{\"ID\": \"a")),
        ("deep nesting", "GET /", answer("200 OK", "", "[".repeat(100_000))),
        ("an endless reply", "GET /v1/namespaces", [b"HTTP/1.1 200 OK\r\n\r\n[{\"Name\": \"", ENDLESS].concat()),
    ]);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_stream_that_ends_in_plain_text_or_falls_silent_is_ridden_out() {
    let stream = |rest: &str| format!("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{{}}\n{rest}").into_bytes();
    survives(vec![("plain text", "/v1/event/stream", stream("subscription closed by server\n"))]);

    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    run_cache(&server);
    let relay = Relay::to(&server.url);
    relay.forge("/v1/event/stream", stream(""));
    let watch = Console::at(&relay.url).impatient(&["service-missing"]).watch(&[]);
    relay.script().forged.clear();
    watch.until("confirmed", "service-missing", &server.lose("cache", "default"));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_revoked_token_a_rotated_file_and_a_sleep_are_ridden_out() {
    let (lab, acl) = (Lab::new(), json!({"acl": {"enabled": true}}));
    let server = lab.region("east", 1, None, &acl).remove(0);
    bootstrap(&server);
    let _worker = lab.client("worker", &[&server], acl);
    run_cache(&server);
    let issue = |name| token(&server, name, include_str!("../../../assets/nomad-read-only.hcl"));
    let config = format!(
        "[[cluster]]\nname = 'a'\naddress = '{}'\ntoken_file = '~/token'\n[rules.service-missing]\ngrace = '1s'",
        server.url
    );
    let console = Console::new().configured(&config);
    console.write("token", &issue("first"));
    let watch = console.watch(&[]);
    let revoke = || {
        let tokens = server.get("acl/tokens");
        let first = items(&tokens).iter().find(|each| each["Type"] == "client").unwrap();
        server.delete(&format!("acl/token/{}", text(&first["AccessorID"])));
    };
    ride_out(&watch, &server, "a revoked token", revoke, || drop(console.write("token", &issue("second"))));

    signal("STOP", watch.0.process());
    let unseen = server.lose("cache", "default");
    std::thread::sleep(Duration::from_secs(20));
    signal("CONT", watch.0.process());
    watch.until("confirmed", "service-missing", &unseen);
    assert!(watch.alarms().iter().all(|alarm| alarm.starts_with("service-missing")), "{:?}", watch.alarms());
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_frozen_entry_server_and_a_half_dead_forwarded_region_are_ridden_out() {
    let lab = Lab::new();
    let east = lab.region("east", 3, None, &json!({}));
    let west = lab.region("west", 3, Some(&east[0]), &json!({}));
    let _worker = lab.client("worker", &[&west[0]], json!({}));
    run_cache(&west[0]);
    let watch = Console::at(&east[1].url).impatient(&["service-missing"]).watch(&[]);
    west[2].kill();
    watch.until("confirmed", "service-missing", &west[0].lose("cache", "default"));
    east[1].signal("STOP");
    watch.until("confirmed", "service-missing", &west[0].lose("cache", "default"));
    assert!(!watch.alarms().concat().contains("region-unreachable"), "{:?}", watch.alarms());
}
