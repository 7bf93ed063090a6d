//! Each way in which a connection goes wrong gets its cause and its cure, and credentials go only where they should.

use std::io::copy;
use std::net::TcpStream;
use std::os::unix::net::UnixListener;

use crate::support::console::Console;
use crate::support::items;
use crate::support::mock::{Relay, answer};

const TOKEN: &str = "5ecre7-70ken-5ecre7";

#[track_caller]
fn assert_unknown(address: &str, words: &[&str]) {
    let run = Console::at(address).with("NOMAD_TOKEN", TOKEN).run(&["check"]);
    let headline = run.out.lines().next().unwrap_or_default();
    assert!(run.code == 3 && words.iter().all(|word| headline.contains(word)), "{}", run.said);
    assert!(!run.said.contains(TOKEN) && !run.said.contains('\x1b'), "{}", run.said);
}

#[test]
fn each_wrong_answer_is_named() {
    assert_unknown("127.0.0.1:1", &["refused the connection", "NOMAD_ADDR"]);
    for (reply, words) in [
        (answer("200 OK", "Content-Type: text/html\r\n", "<html>Sign in"), ["a web page", "own API"]),
        (answer("400 Bad Request", "", "Client sent an HTTP request to an HTTPS server."), ["speaks TLS", "https://"]),
        (answer("401 Unauthorized", "", "<html>"), ["user and password", "NOMAD_HTTP_AUTH"]),
        (answer("403 Forbidden", "", "ACL token expired"), ["has expired", "NOMAD_TOKEN"]),
        (answer("404 Not Found", "", "what?"), ["not Nomad's API", "port"]),
        (answer("502 Bad Gateway", "", "<html>"), ["a proxy", "502"]),
        (answer("500 Oops", "", format!("bad \x1b[2J{TOKEN}")), ["500", "<token>"]),
        (answer("200 OK", "", "{\"hello\": 1}"), ["not what the API sends", "HTTP port"]),
    ] {
        assert_unknown(&Relay::always(reply).url, &words);
    }
    let plain = Relay::always(answer("400 Bad Request", "", ""));
    assert_unknown(&plain.url.replace("http", "https"), &["does not speak TLS", "http://"]);
}

#[test]
fn a_redirect_is_named_and_not_followed() {
    let login = Relay::always(answer("200 OK", "", "[]"));
    let front = Relay::always(answer("302 Found", &format!("Location: {}/login?state=x\r\n", login.url), ""));
    assert_unknown(&front.url, &["redirects to", "/login,"]);
    assert!(login.script().requests.is_empty());
}

#[test]
fn each_token_source_and_basic_auth_reach_the_server() {
    let (mut console, _demo) = Console::new().with("PROD", "from-env\r").with_demo();
    let relay = Relay::to(&console.variables.remove("NOMAD_ADDR").unwrap());
    console = console.with("NOMADSCOPE_NO_CONSUL", "true");
    console.write(".config/nomadscope/token", "\u{feff}from-file\r\n");
    let address = relay.url.replace("//", "//ops:p%40ss@");
    for (source, token) in [
        ("token_env = 'PROD'", "from-env"),
        ("token_file = 'token'", "from-file"),
        ("token_command = 'echo from-sh'", "from-sh"),
    ] {
        console = console
            .configured(&format!("[[cluster]]\nname = 'a'\naddress = '{address}'\nregion = 'ap-south'\n{source}"));
        assert_eq!(console.check(&[]).code, 0);
        let first =
            std::mem::take(&mut relay.script().requests).into_iter().rfind(|each| each.contains("/v1/nodes")).unwrap();
        assert!(
            first.contains(&format!("x-nomad-token: {token}\r\n")) && first.contains("Basic b3BzOnBAc3M="),
            "{first}"
        );
    }
}

#[test]
fn a_unix_socket_works() {
    let (console, _demo) = Console::new().with_demo();
    let (socket, upstream) =
        (console.home().join("nomad.sock"), console.variables["NOMAD_ADDR"].replace("http://", ""));
    let listener = UnixListener::bind(&socket).unwrap();
    std::thread::spawn(move || {
        for client in listener.incoming().map_while(Result::ok) {
            let server = TcpStream::connect(&upstream).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || copy(&mut from, &mut to));
            std::thread::spawn(move || copy(&mut &server, &mut &client));
        }
    });
    let report = console.check(&["--address", &format!("unix://{}", socket.display()), "--settle", "0s"]);
    assert_eq!(items(&report.json["regions"]).len(), 3);
}

#[test]
fn a_stream_that_is_denied_in_silence_gives_way_to_polling() {
    let (console, _demo) = Console::new().impatient(&["service-missing"]).with_demo();
    let relay = Relay::to(&console.variables["NOMAD_ADDR"]);
    relay.forge("/v1/event/stream", b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n".to_vec());
    let run = console.run(&["check", "--address", &relay.url, "--region", "us-east", "--settle", "8s"]);
    assert!(run.out.contains("polled") && run.out.contains("WARN redis-cache has 2 of 3"), "{}", run.said);
}

#[test]
fn a_proxy_gets_the_token_only_where_the_nomad_cli_would_use_it() {
    // 0.0.0.0 reaches this machine, and is not a loopback address.
    let (proxy, agent) =
        (Relay::always(answer("403 Forbidden", "", "")), Relay::always(answer("403 Forbidden", "", "")));
    let address = agent.url.replace("127.0.0.1", "0.0.0.0");
    for (variables, is_proxied) in [
        (&[("HTTP_PROXY", &*proxy.url)][..], true),
        (&[("ALL_PROXY", &*proxy.url)], false),
        (&[("HTTP_PROXY", &*proxy.url), ("NO_PROXY", address.trim_start_matches("http://"))], false),
    ] {
        let console = Console::at(&address).with("NOMAD_TOKEN", TOKEN);
        variables.iter().fold(console, |console, (name, value)| console.with(name, value)).run(&["check"]);
        let was_asked = |relay: &Relay| !std::mem::take(&mut relay.script().requests).is_empty();
        assert_eq!((was_asked(&proxy), was_asked(&agent)), (is_proxied, !is_proxied), "{variables:?}");
    }
    let run = Console::at(&address).with("HTTP_PROXY", "http://ops:hunter2@127.0.0.1:1").run(&["check"]);
    assert!(run.said.contains("through the proxy 127.0.0.1:1") && !run.said.contains("hunter2"), "{}", run.said);
    let named = Console::at("https://nomad.invalid").with("NOMAD_TLS_SERVER_NAME", "server.east.nomad");
    let run = named.with("HTTPS_PROXY", &proxy.url.replace("//", "//ops:pw@")).run(&["check"]);
    assert!(run.said.contains("(it answered 403 Forbidden)"), "{}", run.said);
    let asked = proxy.script().requests.concat();
    assert!(asked.contains("CONNECT nomad.invalid:443 ") && asked.contains("Basic b3BzOnB3"), "{asked}");
}

#[test]
fn the_clusters_clock_is_used_and_doctor_reports_the_skew() {
    let (mut console, _demo) = Console::new().with_demo();
    console.variables.remove("CONSUL_HTTP_ADDR");
    let relay = Relay::to(&console.variables["NOMAD_ADDR"]);
    relay.forge("GET /v1/regions", answer("200 OK", "Date: Mon, 05 Jan 2099 17:00:00 GMT\r\n", "[\"ap-south\"]"));
    let console = console.with("NOMAD_ADDR", &relay.url).with("NOMAD_REGION", "ap-south");
    assert!(console.check(&["--settle", "0s"]).json["at"].as_str().unwrap().starts_with("2099-01-05T17:0"));
    let said = console.run(&["doctor"]).said;
    assert!(said.contains("clock skew: this machine is ") && said.contains("d behind Nomad"), "{said}");
}
