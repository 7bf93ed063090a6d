//! Tasks in containers, from an image that is made of this machine's own shell.

use std::process::Command;

use serde_json::{Value, json};

use super::looking::select;
use super::pages::Page;
use crate::support::console::Console;
use crate::support::jobs::{SECOND, idle_task, job, service, with};
use crate::support::lab::{Agent, Lab, using};
use crate::support::pty::Terminal;
use crate::support::{text, until};

fn shell(script: &str) -> String {
    let done = Command::new("sh").args(["-ec", script]).output().unwrap();
    assert!(done.status.success(), "{script}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap().trim().to_owned()
}

/// Dropping it removes it, with every container that was made from it.
struct Image(String);

impl Image {
    fn new() -> Self {
        let name = format!("nomadscope-test:{}", fastrand::u64(..));
        shell(&format!(
            "programs='/bin/sh /bin/sleep /bin/stty'
             tar -ch $programs $(ldd $programs | grep -o '/[^ :]* ' | sort -u) 2>/dev/null | docker import - {name}"
        ));
        Self(name)
    }

    fn task(&self, script: &str) -> Value {
        let config = json!({"image": self.0, "command": "/bin/sh", "args": ["-c", script], "network_mode": "none"});
        with(idle_task(), json!({"Driver": "docker", "Config": config, "KillTimeout": SECOND}))
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let script = format!("docker ps -aq --filter ancestor={0} | xargs -r docker rm -f; docker rmi {0}", self.0);
        let _ = Command::new("sh").args(["-c", &script]).output();
    }
}

/// Left to itself, a client removes images and any container that another client has started.
fn worker_with(lab: &std::rc::Rc<Lab>, server: &Agent, others: Value) -> Agent {
    let settings = json!({"gc": [{"image": false, "dangling_containers": [{"enabled": false}]}]});
    let more = json!({"client": {"options": {"driver.allowlist": "docker"}}, "plugin": [{"docker": [{"config": [settings]}]}]});
    let client = lab.client("worker", &[server], with(more, others));
    until("the driver", || server.node("worker")["Drivers"]["docker"]["Healthy"] == true);
    client
}

fn worker(lab: &std::rc::Rc<Lab>, server: &Agent) -> Agent {
    worker_with(lab, server, json!({}))
}

#[test]
#[ignore = "needs Docker: run tests/run"]
fn a_container_can_be_looked_into_signalled_and_repaired() {
    let (image, lab) = (Image::new(), Lab::new());
    let server = lab.server();
    let _worker = worker(&lab, &server);
    let task = image.task("trap 'echo got hup' HUP; while :; do echo tick; /bin/sleep 1; done");
    let id =
        text(&server.run(&job("web", 1, json!({"Tasks": [task], "Services": [service("web", "nomad")]})))[0]["ID"]);
    let console = Console::at(&server.url).impatient(&["service-missing"]);
    console.applies(&["act", "signal", &id, "hup"]);

    let mut terminal = Terminal::open(&console, &[], 120, 40);
    terminal.shows(&["east"]).press(&format!("@{}\r", &id[..8])).shows(&["ALLOCATION web.app[0]", "32 MB"]);
    terminal.press("l").shows(&["tick", "got hup"]).press("q").shows(&["ALLOCATION"]);
    select(terminal.press("X"), "open a shell in main");
    terminal.press("\r").shows(&["Which command?"]).press("\r").confirm("yes");
    terminal
        .shows(&["nomadscope: run /bin/sh"])
        .press("/bin/stty size\r")
        .shows(&["40 120"])
        .press("exit 7\r")
        .shows(&["exit status 7"]);

    until("the deployment", || server.peek("job/web/deployment")["Status"] == "successful");
    server.lose("web", "default");
    let missing = console.check(&[]).only("service-missing");
    console.applies(&["resync", &text(&missing["id"])]);
    assert_eq!(server.registrations("web", "default").len(), 1);
    console.applies(&["act", "restart", &id]);
    console.applies(&["act", "reschedule", &id]);
    assert_ne!(text(&server.running("web")[0]["ID"]), id);
}

#[test]
#[ignore = "needs Docker: run tests/run"]
fn a_failed_pull_a_crash_and_a_lack_of_memory_are_each_named() {
    let (image, lab) = (Image::new(), Lab::new());
    let server = lab.server();
    let _worker = worker(&lab, &server);
    let retrying = json!({"Attempts": 100, "Delay": 5 * SECOND, "Interval": 3600 * SECOND, "Mode": "delay"});
    let absent = format!("{}:1/absent:1", server.ip);
    let tasks = [
        ("unpulled", with(image.task(""), json!({"Config": {"image": absent}}))),
        ("crashing", image.task("echo 'FATAL: no licence' >&2; /bin/sleep 1; exit 1")),
        ("greedy", image.task("/bin/sleep 1; x=x; while :; do x=$x$x; done")),
    ];
    for (name, task) in tasks {
        server.submit(&job(name, 1, json!({"Tasks": [task], "RestartPolicy": retrying})));
    }
    let console = Console::at(&server.url);
    console.why("unpulled", &["Failed to pull", &absent, "refused"]);
    let command = text(&console.why("crashing", &["FATAL: no licence"]).json["command"]);
    assert!(command.starts_with("nomad alloc logs") && command.ends_with(" main"), "{command}");
    console.why("greedy", &["memory", "32 MB"]);
}

#[test]
#[ignore = "needs Docker: run tests/run"]
fn a_containers_stale_template_is_repaired() {
    let (image, lab) = (Image::new(), Lab::new());
    let server = lab.server();
    let _worker = worker(&lab, &server);
    let group = |task: Value, more: Value| with(json!({"Tasks": [task]}), more);
    let idle = || image.task("exec /bin/sleep 600");
    server.run(&job("pool", 1, group(idle(), json!({"Services": [service("pool", "nomad")]}))));
    let template = json!({
        "DestPath": "local/upstreams", "ChangeMode": "noop",
        "EmbeddedTmpl": "{{ range nomadService \"pool\" }}{{ .Address }}:{{ .Port }} {{ end }}",
    });
    let reader =
        text(&server.run(&job("reader", 1, group(with(idle(), json!({"Templates": [template]})), json!({}))))[0]["ID"]);
    let file = lab.directory.path().join(format!("worker/data/alloc/{reader}/main/local/upstreams"));
    std::fs::write(file, "127.0.0.1:1").unwrap();
    let console = Console::at(&server.url).impatient(&["template-stale"]);
    let stale = console.check(&[]).only("template-stale");
    assert!(console.applies(&["resync", &text(&stale["id"])]).contains("fixed"));
    assert_ne!(text(&server.running("reader")[0]["ID"]), reader);
}

#[test]
#[ignore = "needs Docker: run tests/run"]
fn at_a_containers_own_address_port_0_is_the_jobs_fault_and_a_dead_containers_entry_is_removed() {
    let (image, lab) = (Image::new(), Lab::new());
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = worker_with(&lab, &server, using(&consul));
    let inner = with(service("inner", "nomad"), json!({"AddressMode": "driver"}));
    let task =
        with(image.task("exec /bin/sleep 600"), json!({"Services": [inner], "Config": {"network_mode": "bridge"}}));
    server.run(&job("inner", 1, json!({"Tasks": [task]})));
    consul.register("registrator:old", "legacy", 0);
    consul.register("registrator:new", "legacy", 8080);
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url).impatient(&["service-zero-port"]);
    let report = console.check(&[]);
    let about = |name| {
        (*report.findings("service-zero-port").iter().find(|each| each["subject"]["service"] == name).unwrap()).clone()
    };
    assert!(text(&about("inner")["next"]).starts_with("Set `to`"), "{}", report.json);
    assert_eq!(console.run(&["resync", &text(&about("inner")["id"]), "--dry-run"]).code, 1);
    console.applies(&["resync", &text(&about("legacy")["id"])]);
    assert_eq!(consul.instances("legacy"), ["registrator:new"]);
}

#[test]
#[ignore = "needs Docker: run tests/run"]
fn a_page_for_a_lack_of_memory_ends_with_more_of_it() {
    let (image, lab) = (Image::new(), Lab::new());
    let server = lab.server();
    let _worker = worker(&lab, &server);
    // The shell needs some 48 MB while it builds a string of 16.
    let task = image.task("x=x; for i in 1 2 3 4 5 6 7 8; do x=$x$x$x$x$x$x$x$x; done; x=; exec /bin/sleep 600");
    let retrying = json!({"Attempts": 100, "Delay": 3 * SECOND, "Interval": 3600 * SECOND, "Mode": "delay"});
    server.submit(&job("thumbnailer", 1, json!({"Tasks": [task], "RestartPolicy": retrying})));
    let console = Console::at(&server.url);
    console.why("thumbnailer", &["at its limit of 32 MB", "--memory=64"]);

    let mut page = Page::open(&console, "out of memory", &["thumbnailer fails: out of memory", "set memory to 64 MB"]);
    page.takes("set memory to 64 MB").shows(&["Enter alone takes 64 MB"]).press("256");
    page.keys("\r").shows(&["MemoryMB: 32 → 256"]).confirm("thumbnailer");
    page.ends_with(&["HEALTHY", "+memory = 256"]);
    assert_eq!(server.running("thumbnailer")[0]["JobVersion"], 1);
}

#[test]
#[ignore = "needs real agents and Docker: run tests/run"]
fn the_recorder_runs_from_its_image() {
    let (root, image) = (env!("CARGO_MANIFEST_DIR"), Image(format!("nomadscope-test:{}", fastrand::u64(..))));
    shell(&format!("'{root}/.ci/build-image' '{}' {}", crate::support::console::BINARY, image.0));
    let lab = Lab::new();
    let server = lab.server();
    let _worker = worker(&lab, &server);
    let (variables, file) = (
        [format!("image={}", image.0), format!("nomad_address={}", server.url)],
        format!("{root}/assets/nomadscope.nomad.hcl"),
    );
    server.cli(lab.directory.path(), &["job", "run", "-detach", "-var", &variables[0], "-var", &variables[1], &file]);
    let entry = crate::support::eventually("its registration", || server.registrations("nomadscope", "default").pop());
    let url = format!("http://{}:{}/metrics", text(&entry["Address"]), entry["Port"]);
    let metrics =
        || crate::support::lab::http().build().unwrap().get(&url).send().and_then(reqwest::blocking::Response::text);
    until("its first read", || metrics().is_ok_and(|page| page.contains("nomadscope_sees_everything 1")));
    let recording = format!("client/fs/stat/{}?path=alloc/data/nomadscope.rec", text(&entry["AllocID"]));
    until("its recording", || server.peek(&recording)["Size"].as_u64() > Some(0));
}
