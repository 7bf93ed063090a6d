"""Whether time and memory grow faster than the cluster: each measure at one size and at ten times that."""

from __future__ import annotations

import contextlib
import json
import subprocess
import threading
import time
from collections.abc import Iterator

import agents
import keys
import tenfold
from agents import Agent
from instruments import ENVIRONMENT, Terminal, cpu_seconds, resident_mib, usage

INSTANCES_PER_NODE, FLAP_SECONDS = 50, 10


def allocations(binary: str, server: Agent, planted: set[str]) -> None:
    for copies in (1, 10):
        with tenfold.serving(server, copies) as url:
            check = [binary, "check", "--address", url, "--settle", "0s", "-o", "json"]
            # This first run also fills the mock's cache.
            findings = json.loads(subprocess.run(check, env=ENVIRONMENT, capture_output=True).stdout)["findings"]
            found = sum(each["rule"].startswith("service-") for each in findings)
            seconds, cpu, mib = usage(check)
            print(f"{copies * 50},000 allocations: check {seconds:.1f} s, {cpu:.1f} s of CPU, {mib:.0f} MiB")
            print(f"  {found} faults found, of {copies * len(planted)}")
            if copies > 1:
                with contextlib.closing(Terminal([binary, "--address", url], keys.COLUMNS, keys.ROWS)) as terminal:
                    terminal.until(lambda: terminal.shows("/500000") and terminal.shows(" live"))
                    keys.rounds(terminal, ("incidents", "jobs", "allocations", "switching tabs"))
                    print(f"  the dashboard has {resident_mib(terminal.process.pid):.0f} MiB resident")


def set_checks(consul: Agent, node: int, status: str) -> None:
    numbers = range(node * INSTANCES_PER_NODE, (node + 1) * INSTANCES_PER_NODE)
    checks = [{"Node": f"node-{node}", "CheckID": f"check-{n}", "Name": "ready", "ServiceID": f"entry-{n}"} for n in numbers]
    operations = [{"Check": {"Verb": "set", "Check": check | {"Status": status}}} for check in checks]
    consul.raw("txn", "PUT", json.dumps(operations).encode())


def register(consul: Agent, nodes: int) -> None:
    for node in range(nodes):
        name = f"node-{node}"
        operations = [{"Node": {"Verb": "set", "Node": {"Node": name, "Address": f"127.8.0.{node + 1}"}}}]
        for number in range(node * INSTANCES_PER_NODE, (node + 1) * INSTANCES_PER_NODE):
            entry = {"ID": f"entry-{number}", "Service": f"service-{number % (nodes * 5)}", "Port": 20000 + number}
            operations.append({"Service": {"Verb": "set", "Node": name, "Service": entry}})
        consul.raw("txn", "PUT", json.dumps(operations).encode())
        set_checks(consul, node, "passing")


@contextlib.contextmanager
def flapping(consul: Agent, nodes: int) -> Iterator[None]:
    """Every check changes its status in every FLAP_SECONDS, one node after another."""
    has_ended = threading.Event()

    def flap() -> None:
        turn = 0
        while not has_ended.wait(FLAP_SECONDS / nodes):
            set_checks(consul, turn % nodes, "passing" if turn // nodes % 2 else "critical")
            turn += 1

    thread = threading.Thread(target=flap)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()


def catalog(binary: str) -> None:
    for nodes in (10, 100):
        with agents.consul() as consul:
            register(consul, nodes)
            flags, name = ["--no-nomad", "--consul-address", consul.url], f"Consul, {nodes * INSTANCES_PER_NODE} instances"
            seconds, _, mib = sorted(usage([binary, "check", "--settle", "0s", *flags]) for _ in range(3))[1]
            print(f"{name}: check {seconds:.2f} s, {mib:.0f} MiB")
            with flapping(consul, nodes), contextlib.closing(Terminal([binary, *flags], keys.COLUMNS, keys.ROWS)) as terminal:
                terminal.idle(FLAP_SECONDS)
                began, before = time.monotonic(), cpu_seconds(terminal.process.pid)
                terminal.idle(3 * FLAP_SECONDS)
                share = (cpu_seconds(terminal.process.pid) - before) / (time.monotonic() - began)
                print(f"  all flapping: the dashboard takes {share:.1%} of a core, {resident_mib(terminal.process.pid):.0f} MiB")
                if nodes > 10:
                    keys.rounds(terminal, ("services", "switching tabs"))
