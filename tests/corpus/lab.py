"""Starts the agents of a scenario's cluster. Each binds to a loopback address of its own."""

from __future__ import annotations

import contextlib
import json
import os
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from typing import TypeVar

import certificates
import machine
from cases import Json, merged

T = TypeVar("T")
MANAGEMENT_TOKEN = "00000000-4041-4041-4041-000000000001"
IMAGE = "shop/runtime:1.4"


class StagingError(Exception):
    """The cluster did not reach the state that the scenario describes."""


def wait_for(what: str, probe: Callable[[], T], seconds: float = 120) -> T:
    deadline, problem = time.monotonic() + seconds, ""
    while time.monotonic() < deadline:
        try:
            if answer := probe():
                return answer
        except OSError as error:
            problem = f" ({error})"
        time.sleep(0.5)
    raise StagingError(f"no {what} after {seconds:.0f} s{problem}")


class Agent:
    def __init__(self, name: str, ip: str, url: str, command: list[str], config: Json) -> None:
        self.name, self.ip, self.url, self.command, self.config = name, ip, url, command, config
        self.home = machine.ROOT / name
        # Left to Nomad, it would be closed to a task that runs as another user.
        (self.home / "data").mkdir(parents=True, exist_ok=True)
        self.start()

    def start(self) -> None:
        (self.home / "config.json").write_text(json.dumps(self.config))
        with open(self.home / "agent.log", "a") as log:
            # A client's templates would use the operator's token.
            env = {name: value for name, value in os.environ.items() if not name.startswith(("NOMAD_", "CONSUL_"))}
            self.process = subprocess.Popen([*self.command, "config.json"], cwd=self.home, env=env, stdout=log, stderr=log)

    def stop(self, gently: bool = False) -> None:
        (self.process.terminate if gently else self.process.kill)()
        self.process.wait()

    def text(self, method: str, path: str, body: Json = None) -> str:
        data = body if isinstance(body, bytes | None) else (body if isinstance(body, str) else json.dumps(body)).encode()
        tokens = {"X-Nomad-Token": MANAGEMENT_TOKEN, "X-Consul-Token": MANAGEMENT_TOKEN}
        request = urllib.request.Request(f"{self.url}/v1/{path}", data, tokens, method=method)
        trust = ssl.create_default_context(cafile=certificates.AUTHORITY) if self.url.startswith("https") else None
        try:
            with urllib.request.urlopen(request, timeout=20, context=trust) as reply:
                return reply.read().decode(errors="replace")
        except urllib.error.HTTPError as error:
            raise OSError(f"{method} {path}: {error.code} {error.read().decode(errors='replace')[:4000]}") from None

    def get(self, path: str) -> Json:
        return json.loads(self.text("GET", path) or "null")


class Lab:
    """`shape` is the `cluster` of a scenario."""

    def __init__(self, shape: Json, with_docker: bool) -> None:
        self.shape, self.with_docker = shape, with_docker
        self.agents: dict[str, Agent] = {}
        self.machines: dict[str, int] = {}
        self.regions: dict[str, list[Agent]] = {}

    def ip_of(self, host: str) -> str:
        return f"127.0.1.{self.machines.setdefault(host, len(self.machines) + 1)}"

    def task_ip_of(self, host: str) -> str:
        return f"10.20.{self.machines[host]}.10"

    def add(self, name: str, port: int, command: list[str], config: Json) -> Agent:
        config = merged(config, self.shape.get("agents", {}).get(name, {}))
        ip, scheme = self.ip_of(name.removesuffix(".consul")), "https" if self.shape.get("tls") else "http"
        self.agents[name] = Agent(name, ip, f"{scheme}://{ip}:{port}", command, config)
        return self.agents[name]

    def start(self) -> None:
        if self.with_docker:
            self.start_docker()
        consuls = [f"consul-{number + 1}" for number in range(self.shape.get("consul", 0))]
        for name in consuls:
            self.consul(name, {"server": True, "bootstrap_expect": len(consuls)})
        for region, size in self.shape.get("regions", {"east": 1}).items():
            self.regions[region] = [self.server(f"{region}-{number + 1}", region, size) for number in range(size)]
        clients = [f"worker-{number + 1}" for number in range(self.shape.get("clients", 2))]
        for agent in [self.consul(f"{name}.consul", {}) for name in clients if consuls] + [self.agents[n] for n in consuls]:
            wait_for(f"catalog entry of {agent.name}", lambda agent=agent: self.catalog_entry(agent))
        for region, servers in self.regions.items():
            self.await_region(region, servers)
        for name in clients:
            self.client(name)
        if clients:
            wait_for("ready nodes", lambda: [node["Status"] for node in self.nomad.get("nodes")] == ["ready"] * len(clients))

    def catalog_entry(self, agent: Agent) -> Json:
        # With ACLs, a Consul 1.7.3 client now and then panics as it starts.
        if agent.process.poll() is not None:
            agent.start()
        return agent.get(f"catalog/node/{agent.config['node_name']}")

    @property
    def nomad(self) -> Agent:
        """The first server that runs."""
        servers = [server for region in self.regions.values() for server in region]
        return next((server for server in servers if server.process.poll() is None), servers[0])

    def await_region(self, region: str, servers: list[Agent]) -> None:
        wait_for(
            f"leader in {region}", lambda: servers[0].get("status/leader") and len(servers[0].get("status/peers")) == len(servers)
        )
        if self.shape.get("acl") and servers[0] is self.nomad:
            wait_for("bootstrap", lambda: self.nomad.text("PUT", "acl/bootstrap", {"BootstrapSecret": MANAGEMENT_TOKEN}))
        # A client that registers before the keyring exists waits half a minute to try again.
        with contextlib.suppress(StagingError):
            wait_for("keyring", lambda: servers[0].get("operator/keyring/keys"), 5)

    def start_docker(self) -> None:
        command = "dockerd --data-root /srv/docker/data --storage-driver vfs --config-file".split()
        self.agents["docker"] = Agent("docker", "", "", command, {})
        wait_for("Docker engine", lambda: subprocess.run(["docker", "info"], capture_output=True).returncode == 0)
        load = ["docker", "import", '--change=CMD ["/bin/sleep", "86400"]', "-", IMAGE]
        subprocess.run(load, input=machine.image(), check=True, stdout=subprocess.DEVNULL)

    def consul(self, name: str, role: Json) -> Agent:
        host = name.removesuffix(".consul")
        config = {
            "node_name": host, "data_dir": "data", "bind_addr": self.ip_of(host), "client_addr": self.ip_of(host),
            "retry_join": [self.ip_of("consul-1")], "retry_interval": "1s", "ports": {"dns": -1},
            "disable_update_check": True, "disable_host_node_id": True, "performance": {"raft_multiplier": 3}, **role,
        }  # fmt: skip
        if self.shape.get("acl"):
            tokens = {"master": MANAGEMENT_TOKEN, "agent": MANAGEMENT_TOKEN}
            config["acl"] = {"enabled": True, "default_policy": "deny", "tokens": tokens}
        if self.shape.get("tls"):
            certified_as = f"{'server' if role.get('server') else 'client'}.{role.get('datacenter', 'dc1')}.consul"
            # The plain port stays open for Nomad and for the steps.
            config["ports"]["https"] = 8501
            config |= certificates.issue(name, certified_as, self.ip_of(host))
            config |= {"verify_incoming_rpc": True, "verify_outgoing": True, "verify_server_hostname": True}
        port = 8501 if self.shape.get("tls") else 8500
        return self.add(name, port, ["consul", "agent", "-config-file"], merged(config, self.shape.get("consul_config", {})))

    def nomad_agent(self, name: str, region: str, config: Json) -> Agent:
        ip, has_consul = self.ip_of(name), f"{name}.consul" in self.agents
        no_joins = {"server_auto_join": False, "client_auto_join": False}
        common = {
            "name": name, "region": region, "data_dir": str(machine.ROOT / name / "data"), "bind_addr": ip,
            "advertise": {"http": ip, "rpc": ip, "serf": ip}, "disable_update_check": True,
            "acl": {"enabled": self.shape.get("acl", False)},
            "consul": {"address": f"{ip}:8500", "auto_advertise": has_consul, **no_joins},
        }  # fmt: skip
        if self.shape.get("acl"):
            common["consul"]["token"] = MANAGEMENT_TOKEN
        if self.shape.get("tls"):
            files = certificates.issue(name, f"{'server' if 'server' in config else 'client'}.{region}.nomad", ip)
            common["tls"] = {"http": True, "rpc": True, "verify_server_hostname": True, **files}
        version = self.shape.get("versions", {}).get(name, self.shape.get("version", machine.NOMAD))
        return self.add(name, 4646, [f"/opt/nomad-{version}/bin/nomad", "agent", "-config"], merged(common, config))

    def server(self, name: str, region: str, size: int) -> Agent:
        first = next(iter(self.regions), region)
        join = {"retry_join": [f"{self.ip_of(f'{first}-1')}:4648"], "retry_interval": "1s"}
        config = {"server": {"enabled": True, "bootstrap_expect": size, "num_schedulers": 1, "server_join": join}}
        return self.nomad_agent(name, region, merged(config, self.shape.get("server_config", {})))

    def client(self, name: str) -> Agent:
        """Its tasks get an address of their own, on an interface that leads nowhere."""
        self.ip_of(name)
        number, (region, servers) = self.machines[name], next(iter(self.regions.items()))
        machine.shell(f"ip link add lan{number} type bridge; ip addr add {self.task_ip_of(name)}/24 dev lan{number}")
        machine.shell(f"ip link set lan{number} up")
        client = {
            "enabled": True, "servers": [server.ip for server in servers], "network_interface": f"lan{number}",
            "cpu_total_compute": 8000, "memory_total_mb": 8192, "gc_disk_usage_threshold": 100, "cni_path": "/usr/lib/cni",
            "min_dynamic_port": 20000 + 500 * number, "max_dynamic_port": 20499 + 500 * number,
            "options": {
                # A client would otherwise ask the clouds' metadata addresses who it is.
                "fingerprint.denylist": "env_aws,env_gce,env_azure,env_digitalocean,vault",
                "driver.allowlist": "raw_exec,docker" if self.with_docker else "raw_exec",
            },
        }  # fmt: skip
        # The clients share one engine, so none may collect what the others have in it.
        keep = [{"image": False, "dangling_containers": [{"enabled": False}]}]
        docker = {"infra_image": IMAGE, "gc": keep, "volumes": [{"enabled": True}]}
        plugins = [{"raw_exec": [{"config": [{"enabled": True}]}]}, {"docker": [{"config": [docker]}]}]
        telemetry = {"publish_allocation_metrics": True, "collection_interval": "3s"}
        config = {"client": client, "plugin": plugins[: 1 + self.with_docker], "telemetry": telemetry}
        return self.nomad_agent(name, region, merged(config, self.shape.get("client_config", {})))
