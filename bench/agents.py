"""Throw-away agents on loopback addresses, filled with a simulated fleet."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# Nodes, jobs of 25 allocations, and planted faults of each of three kinds.
SIZES = {"5k": (100, 200, 2), "50k": (1000, 2000, 10)}


def wait_for(probe: Callable[[], Any], seconds: float = 300) -> Any:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if found := probe():
                return found
        time.sleep(0.005)
    raise TimeoutError("the benchmark could not be staged")


class Agent:
    def __init__(self, ip: str, port: int, pid: int) -> None:
        self.ip, self.port, self.pid, self.url = ip, port, pid, f"http://{ip}:{port}"

    def raw(self, path: str, method: str = "GET", body: bytes | None = None) -> bytes:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(f"{self.url}/v1/{path}", body, method=method), timeout=300) as reply:
            return bytes(reply.read())

    def get(self, path: str) -> Any:
        return json.loads(self.raw(path))

    def fleet(self, size: str, *more: str) -> subprocess.Popen[str]:
        nodes, jobs, faults = map(str, SIZES[size])
        command = [sys.executable, "-B", str(Path(__file__).with_name("fleet.py")), "--http", self.url]
        command += ["--rpc", f"{self.ip}:4647", "--nodes", nodes, "--jobs", jobs, "--count", "25"]
        command += ["--missing", faults, "--zero-port", faults, "--orphan", faults, *more]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def churn(self, seconds: int) -> subprocess.Popen[str]:
        churn = self.fleet("50k", "--churn", "200", "--seconds", str(seconds))
        assert churn.stderr and churn.stderr.readline(), "the churn did not start"
        return churn

    def fill(self, size: str, cache: Path) -> set[str]:
        """Returns the allocations with planted faults. Filling takes minutes, so its result is kept as a snapshot."""
        saved = cache / f"fleet-{size}.snap"
        if saved.exists():
            self.raw("operator/snapshot", "PUT", saved.read_bytes())
        faults = json.loads(self.fleet(size).communicate()[0])["faults"]
        if not saved.exists():
            cache.mkdir(parents=True, exist_ok=True)
            saved.write_bytes(self.raw("operator/snapshot"))
        return {fault["alloc_id"] for fault in faults}


@contextlib.contextmanager
def running(command: list[str], ip: str, port: int, config: dict[str, Any]) -> Iterator[Agent]:
    with tempfile.TemporaryDirectory() as home:
        settings = {"data_dir": f"{home}/data", "bind_addr": ip, "disable_update_check": True, **config}
        Path(home, "config.json").write_text(json.dumps(settings))
        process = subprocess.Popen([*command, "config.json"], cwd=home, stdout=subprocess.DEVNULL)
        try:
            agent = Agent(ip, port, process.pid)
            wait_for(lambda: time.sleep(0.2) or agent.get("status/leader"))
            yield agent
        finally:
            process.kill()
            process.wait()


def nomad(number: int = 1, region: str = "global") -> contextlib.AbstractContextManager[Agent]:
    ip = f"127.9.0.{number}"
    # Simulated nodes send no heartbeats.
    server = {"enabled": True, "bootstrap_expect": 1, "heartbeat_grace": "720h", "failover_heartbeat_ttl": "720h"}
    consul_off = {"address": f"{ip}:8500", "auto_advertise": False, "server_auto_join": False}
    config = {"name": region, "region": region, "advertise": dict.fromkeys(("http", "rpc", "serf"), ip)}
    return running(["nomad", "agent", "-config"], ip, 4646, {**config, "server": server, "consul": consul_off})


def consul() -> contextlib.AbstractContextManager[Agent]:
    ip = "127.9.1.1"
    config = {"server": True, "bootstrap_expect": 1, "client_addr": ip, "ports": {"dns": -1}}
    return running(["consul", "agent", "-config-file"], ip, 8500, config)
