//! Throw-away Nomad and Consul agents, each on a loopback address of its own with the default ports.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::rc::Rc;
use std::sync::atomic::{AtomicU8, Ordering};

use serde_json::{Value, json};

use super::jobs::with;
use super::{eventually, items, scratch, signal, text, until};

pub struct Lab {
    pub directory: tempfile::TempDir,
    network: String,
    count: Cell<u16>,
}

pub struct Agent {
    pub name: String,
    pub ip: String,
    pub url: String,
    pub home: PathBuf,
    pub config: RefCell<Value>,
    pub token: RefCell<String>,
    pub http: reqwest::blocking::Client,
    command: Vec<String>,
    process: RefCell<Option<Child>>,
    /// Executors of an earlier process of this agent.
    left_running: RefCell<Vec<u32>>,
    /// Keeps the directory until the last agent has ended.
    _lab: Rc<Lab>,
}

pub fn program(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: run this test through tests/run"))
}

fn children(process: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
    lists.collect::<Vec<_>>().join(" ").split_whitespace().map(|id| id.parse().unwrap()).collect()
}

pub fn http() -> reqwest::blocking::ClientBuilder {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    reqwest::blocking::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).pool_max_idle_per_host(0)
}

impl Lab {
    pub fn new() -> Rc<Self> {
        static LABS: AtomicU8 = AtomicU8::new(1);
        let network = format!("127.{}.{}", 100 + std::process::id() % 150, LABS.fetch_add(1, Ordering::Relaxed));
        Rc::new(Self { directory: scratch(), network, count: Cell::new(0) })
    }

    fn next_ip(&self) -> String {
        self.count.set(self.count.get() + 1);
        format!("{}.{}", self.network, self.count.get())
    }

    fn start(self: &Rc<Self>, name: &str, ip: String, url: String, command: Vec<String>, config: Value) -> Agent {
        let home = self.directory.path().join(name);
        std::fs::create_dir(&home).unwrap();
        let config = RefCell::new(with(config, json!({"data_dir": home.join("data"), "disable_update_check": true})));
        let (token, process) = Default::default();
        let agent = Agent {
            name: name.into(),
            ip,
            url,
            home,
            config,
            token,
            http: http().build().unwrap(),
            command,
            process,
            left_running: RefCell::default(),
            _lab: Rc::clone(self),
        };
        agent.start();
        agent
    }

    /// A server by itself, unless `more` says otherwise.
    pub fn consul(self: &Rc<Self>, name: &str, more: Value) -> Agent {
        let ip = self.next_ip();
        let config = json!({
            "node_name": name, "bind_addr": ip, "client_addr": ip, "disable_host_node_id": true, "server": true,
            "bootstrap_expect": 1, "performance": {"raft_multiplier": 1}, "ports": {"dns": -1},
        });
        let command = vec![program("NOMADSCOPE_TEST_CONSUL"), "agent".into(), "-config-file".into()];
        self.start(name, ip.clone(), format!("http://{ip}:8500"), command, with(config, more))
    }

    /// In memory, with the root token `root`.
    pub fn vault(self: &Rc<Self>) -> Agent {
        let ip = self.next_ip();
        let flags = [
            "server",
            "-dev",
            &format!("-dev-listen-address={ip}:8200"),
            "-dev-root-token-id=root",
            "-dev-no-store-token",
            "-config",
        ];
        let command = std::iter::once(program("NOMADSCOPE_TEST_VAULT")).chain(flags.map(String::from)).collect();
        self.start("vault", ip.clone(), format!("http://{ip}:8200"), command, json!({}))
    }

    pub fn consul_server(self: &Rc<Self>) -> Agent {
        self.consul("consul-1", json!({})).in_catalog()
    }

    pub fn nomad(self: &Rc<Self>, name: &str, region: &str, more: Value) -> Agent {
        let ip = self.next_ip();
        let config = json!({
            "name": name, "region": region, "bind_addr": ip, "advertise": {"http": ip, "rpc": ip, "serf": ip},
            "consul": {"address": format!("{ip}:8500"), "auto_advertise": false, "server_auto_join": false, "client_auto_join": false},
        });
        let scheme = if more["tls"]["http"] == true { "https" } else { "http" };
        let command = vec![program("NOMADSCOPE_TEST_NOMAD"), "agent".into(), "-config".into()];
        self.start(name, ip.clone(), format!("{scheme}://{ip}:4646"), command, with(config, more))
    }

    /// Servers `NAME-1` and so on, with a leader, which comes first.
    pub fn region(self: &Rc<Self>, name: &str, size: usize, join: Option<&Agent>, more: &Value) -> Vec<Agent> {
        let config =
            with(json!({"server": {"enabled": true, "bootstrap_expect": size, "num_schedulers": 1}}), more.clone());
        let mut servers: Vec<_> =
            (1..=size).map(|number| self.nomad(&format!("{name}-{number}"), name, config.clone())).collect();
        for server in &servers {
            for seed in join.into_iter().chain(servers.first()) {
                let joined = || server.try_call("PUT", &format!("agent/join?address={}:4648", seed.ip), &Value::Null);
                until("gossip", || joined().is_ok_and(|reply| reply["num_joined"] == 1));
            }
        }
        until("a leader", || items(&servers[0].peek("status/peers")).len() == size);
        until("healthy servers", || {
            let health = servers[0].try_call("GET", "operator/autopilot/health", &Value::Null);
            health.map_or_else(
                |error| error.contains("Permission denied"),
                |health| items(&health["Servers"]).len() == size,
            )
        });
        let leader = text(&servers[0].get("status/leader"));
        servers.sort_by_key(|server| server.raft_address() != leader);
        // A client that registers before the keyring exists waits 25 s to try again.
        std::thread::sleep(std::time::Duration::from_millis(1500));
        servers
    }

    pub fn server(self: &Rc<Self>) -> Agent {
        self.region("east", 1, None, &json!({})).remove(0)
    }

    pub fn client(self: &Rc<Self>, name: &str, servers: &[&Agent], more: Value) -> Agent {
        let first_port = 20_000 + 500 * self.count.get();
        let config = json!({
            "client": {
                "enabled": true, "servers": servers.iter().map(|server| &server.ip).collect::<Vec<_>>(),
                "network_interface": "lo", "cpu_total_compute": 20_000, "gc_disk_usage_threshold": 99,
                "min_dynamic_port": first_port, "max_dynamic_port": first_port + 499,
                // Without the denylist a client asks cloud metadata addresses who it is.
                "options": {"fingerprint.denylist": "env_aws,env_gce,env_azure,env_digitalocean,vault", "driver.allowlist": "raw_exec"},
            },
            "plugin": [{"raw_exec": [{"config": [{"enabled": true}]}]}],
        });
        let region = text(&servers[0].config.borrow()["region"]);
        let client = self.nomad(name, &region, with(config, more));
        until("a ready node", || servers[0].node(name)["Status"] == "ready");
        client
    }
}

/// A client's settings for using that Consul agent.
pub fn using(consul: &Agent) -> Value {
    json!({"consul": {"address": format!("{}:8500", consul.ip), "auto_advertise": true}})
}

impl Agent {
    pub fn start(&self) {
        std::fs::write(self.home.join("config.json"), self.config.borrow().to_string()).unwrap();
        let log = std::fs::File::options().create(true).append(true).open(self.home.join("agent.log")).unwrap();
        let mut command = Command::new(&self.command[0]);
        command
            .args(&self.command[1..])
            .arg("config.json")
            .current_dir(&self.home)
            .env_clear()
            // A client runs iptables for a bridge, and Consul for a Connect sidecar.
            .env(
                "PATH",
                format!(
                    "/usr/bin:/bin:/usr/sbin:/sbin:{}",
                    program("NOMADSCOPE_TEST_CONSUL").trim_end_matches("/consul")
                ),
            );
        *self.process.borrow_mut() = Some(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    }

    pub fn signal(&self, name: &str) {
        signal(name, self.process.borrow().as_ref().unwrap().id());
    }

    /// As for a change of configuration.
    pub fn restart_keeping_tasks(&self) {
        let mut child = self.process.take().unwrap();
        self.left_running.borrow_mut().extend(children(child.id()));
        child.kill().and_then(|()| child.wait()).unwrap();
        self.start();
    }

    /// With SIGKILL, and with its executors and tasks, which would outlive it.
    pub fn kill(&self) {
        let Some(mut child) = self.process.take() else { return };
        signal("STOP", child.id());
        let mut family = [self.left_running.take(), vec![child.id()]].concat();
        while let Some(process) = family.pop() {
            family.extend(children(process));
            signal("KILL", process);
        }
        child.wait().unwrap();
    }

    pub fn raw(&self, method: &str, path: &str, body: &Value) -> Result<Vec<u8>, String> {
        let mut request = self.http.request(method.parse().unwrap(), format!("{}/v1/{path}", self.url));
        request =
            request.header("X-Nomad-Token", &*self.token.borrow()).header("X-Consul-Token", &*self.token.borrow());
        let reply = request
            .body(if body.is_null() { String::new() } else { body.to_string() })
            .send()
            .map_err(|error| error.to_string())?;
        let (status, bytes) = (reply.status(), reply.bytes().map_err(|error| error.to_string())?);
        if status.is_success() {
            Ok(bytes.into())
        } else {
            Err(format!("{method} {path}: {status} {}", String::from_utf8_lossy(&bytes)))
        }
    }

    pub fn try_call(&self, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        Ok(serde_json::from_slice(&self.raw(method, path, body)?).unwrap_or_default())
    }

    /// Null on any error.
    pub fn peek(&self, path: &str) -> Value {
        self.try_call("GET", path, &Value::Null).unwrap_or_default()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.try_call("GET", path, &Value::Null).unwrap()
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: &Value) -> Value {
        self.try_call("PUT", path, body).unwrap()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.try_call("DELETE", path, &Value::Null).unwrap();
    }

    /// Runs the product's own CLI against this agent.
    #[track_caller]
    pub fn cli(&self, directory: &Path, arguments: &[&str]) {
        let mut command = Command::new(&self.command[0]);
        command.args(arguments).current_dir(directory).env_clear().env("NOMAD_ADDR", &self.url);
        let output = command.env("NOMAD_TOKEN", &*self.token.borrow()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    pub fn is_older_than(&self, release: &[u32]) -> bool {
        let version = text(&self.get("agent/self")["member"]["Tags"]["build"]);
        version
            .split(|c: char| !c.is_ascii_digit())
            .map_while(|part| part.parse::<u32>().ok())
            .lt(release.iter().copied())
    }

    pub fn raft_address(&self) -> String {
        format!("{}:4647", self.ip)
    }

    pub fn node(&self, name: &str) -> Value {
        items(&self.peek("nodes?stale")).iter().find(|node| node["Name"] == name).cloned().unwrap_or_default()
    }

    /// By name.
    pub fn running(&self, job: &str) -> Vec<Value> {
        let mut all = items(&self.get("allocations?namespace=*")).to_vec();
        all.retain(|each| each["JobID"] == job && each["DesiredStatus"] == "run" && each["ClientStatus"] == "running");
        all.sort_by_key(|each| text(&each["Name"]));
        all
    }

    pub fn submit(&self, job: &Value) {
        self.put("jobs", &json!({"Job": job}));
    }

    /// Submits a job, and waits until it runs at its count with no deployment under way.
    pub fn run(&self, job: &Value) -> Vec<Value> {
        self.submit(job);
        let (id, count) = (text(&job["ID"]), &job["TaskGroups"][0]["Count"]);
        until(&format!("{id} to run"), || *count == self.running(&id).len());
        until("deployments to end", || {
            items(&self.get("deployments?namespace=*")).iter().all(|each| each["Status"] != "running")
        });
        self.running(&id)
    }

    /// Waits until the deployment of this version has this status, and returns its id.
    #[track_caller]
    pub fn deployment(&self, job: &str, version: u64, status: &str) -> String {
        eventually(&format!("version {version} of {job} to be {status}"), || {
            let all = self.get(&format!("job/{job}/deployments"));
            let found = items(&all).iter().find(|each| each["JobVersion"] == version && each["Status"] == status);
            found.map(|each| text(&each["ID"]))
        })
    }

    pub fn registrations(&self, service: &str, namespace: &str) -> Vec<Value> {
        items(&self.get(&format!("service/{service}?namespace={namespace}"))).to_vec()
    }

    /// Deletes one registration of a service, and returns its allocation.
    pub fn lose(&self, service: &str, namespace: &str) -> String {
        let entry = eventually("a registration", || self.registrations(service, namespace).pop());
        self.delete(&format!("service/{service}/{}?namespace={namespace}", text(&entry["ID"])));
        text(&entry["AllocID"])
    }

    pub fn in_catalog(self) -> Self {
        until("a Consul node", || !self.peek(&format!("catalog/node/{}", self.name)).is_null());
        self
    }

    /// The ids of a Consul service's entries.
    pub fn instances(&self, name: &str) -> Vec<String> {
        items(&self.get(&format!("catalog/service/{name}"))).iter().map(|entry| text(&entry["ServiceID"])).collect()
    }

    pub fn register(&self, id: &str, name: &str, port: u16) {
        self.put("agent/service/register", &json!({"ID": id, "Name": name, "Address": self.ip, "Port": port}));
        until("a catalog entry", || self.instances(name).contains(&id.to_owned()));
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.kill();
        // A killed client leaves an empty cgroup for each task.
        for allocation in std::fs::read_dir(self.home.join("data/alloc")).into_iter().flatten().flatten() {
            let pattern = format!("{}*", allocation.file_name().display());
            let _ = Command::new("find")
                .args(["/sys/fs/cgroup", "-depth", "-type", "d", "-name", &pattern, "-delete"])
                .output();
        }
        if std::thread::panicking() {
            let log = std::fs::read_to_string(self.home.join("agent.log")).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("the end of {}'s log:\n{}", self.name, lines[lines.len().saturating_sub(4)..].join("\n"));
        }
    }
}
