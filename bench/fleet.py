#!/usr/bin/env python3
"""Fill a throwaway Nomad server with simulated clients, allocations and services.

Nodes speak Nomad's msgpack RPC and jobs go in by HTTP, so the real scheduler places
every allocation; no task is ever run. Start the server as agents.py does (no ACLs,
no TLS). Running again with the same sizes skips what exists, so a restored snapshot can
be given faults or churn. Prints a JSON summary on stdout. Needs the `msgpack` package.
"""

import argparse
import http.client
import ipaddress
import json
import random
import socket
import struct
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

import msgpack  # type: ignore[import-untyped]

Json = dict[str, Any]
Address = tuple[str, int]

NAMESPACES = ("default", "payments", "search", "platform")
DATACENTERS = ("dc1", "dc2", "dc3")
WORKERS = 16  # RPC connections; the server holds each Node.UpdateAlloc for 50 ms
ALLOCS_PER_NODE = 150  # leaves headroom: a node fits 192
TIMEOUT = 120  # seconds for one request, and for the scheduler to make any progress
TASK = "app"


class FleetError(Exception):
    """A refusal by this tool or by the server."""


def loopback(text: str) -> Address:
    """Parse `[http://]IP:PORT`. Names are never resolved; only loopback IPs pass."""
    try:
        url = urlsplit(text if "://" in text else f"http://{text}")
        host = ipaddress.ip_address(url.hostname or "")
        if url.scheme == "http" and url.port and host.is_loopback:
            return str(host), url.port
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a plain loopback IP and port")


def api(address: Address, path: str, body: Json | None = None) -> Any:
    """GET `path`, or PUT `body` to it, and return the decoded answer."""
    with closing(http.client.HTTPConnection(*address, timeout=TIMEOUT)) as conn:
        conn.request("PUT" if body else "GET", path, json.dumps(body) if body else None)
        response = conn.getresponse()
        data = response.read()
    if response.status != 200:
        raise FleetError(f"{path}: {response.status} {data.decode(errors='replace')}")
    return json.loads(data or "null")


def stable_id(*parts: str) -> str:
    """A UUID that is the same in every run."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, "/".join(("fleet", *parts))))


def go_time(ns: int) -> bytes:
    """Unix nanoseconds as Go's time.MarshalBinary writes them (UTC)."""
    return struct.pack(">BqIh", 1, ns // 10**9 + 62_135_596_800, ns % 10**9, -1)


class Rpc:
    """One connection to the server's RPC port, one call at a time."""

    def __init__(self, address: Address) -> None:
        self.sock = socket.create_connection(address, TIMEOUT)
        self.sock.sendall(b"\x01")  # selects plain RPC, without multiplexing
        self.replies = msgpack.Unpacker(self.sock.makefile("rb", 0), unicode_errors="replace")

    def call(self, method: str, node_id: str, **args: Any) -> None:
        """Call `method`, authenticated with the secret of that simulated node."""
        body = {"Region": "global", "AuthToken": stable_id("secret", node_id), **args}
        self.sock.sendall(msgpack.packb({"ServiceMethod": method, "Seq": 0}) + msgpack.packb(body))
        header, _reply = self.replies.unpack(), self.replies.unpack()
        if header["Error"]:
            raise FleetError(f"{method}: {header['Error']}")

    def close(self) -> None:
        del self.replies
        self.sock.close()


def each(address: Address, action: Callable[[Rpc, Any], None], items: Sequence[Any]) -> None:
    """Apply `action` to all items over WORKERS connections; the first error is raised."""

    def work(offset: int) -> None:
        with closing(Rpc(address)) as rpc:
            for item in items[offset::WORKERS]:
                action(rpc, item)

    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(work, range(min(WORKERS, len(items)))))


def make_node(number: int, version: str) -> Json:
    """A 32-core Docker host. Its address is in 127/8, so probing it stays local."""
    name, ip = f"sim-{number:05}", str(ipaddress.ip_address("127.1.0.1") + number)
    docker = {"driver.docker": "1", "driver.docker.version": "27.3.1"}
    driver = {"Detected": True, "Healthy": True, "HealthDescription": "Healthy"}
    address = {"Family": "ipv4", "Alias": "default", "Address": ip}
    return {
        "ID": stable_id(name), "SecretID": stable_id("secret", stable_id(name)), "Name": name,
        "Datacenter": DATACENTERS[number % len(DATACENTERS)], "NodeClass": "fleet-sim",
        "HTTPAddr": f"{ip}:4646", "Meta": {"rack": f"r{number % 20}"},
        "Attributes": {
            "kernel.name": "linux", "os.name": "ubuntu", "os.version": "24.04",
            "cpu.arch": "amd64", "cpu.numcores": "32", "nomad.version": version,
            "nomad.service_discovery": "true", "unique.hostname": name,
            "unique.network.ip-address": ip, **docker,
        },
        "Drivers": {"docker": {**driver, "Attributes": docker}, "exec": driver},
        "NodeResources": {
            "Cpu": {"CpuShares": 96_000, "TotalCpuCores": 32},
            "Memory": {"MemoryMB": 262_144}, "Disk": {"DiskMB": 1_000_000},
            "Networks": [{"Mode": "host", "Device": "eth0", "IP": ip, "CIDR": f"{ip}/32"}],
            "NodeNetworks": [{"Mode": "host", "Device": "eth0", "Addresses": [address]}],
            "MinDynamicPort": 20_000, "MaxDynamicPort": 32_000,
        },
        "ReservedResources": {},
    }  # fmt: skip


def make_job(number: int, count: int) -> Json:
    """A service job with one group service; every fifth also has a task service."""
    name = f"svc-{number:04}"
    web = {"Name": name, "Provider": "nomad", "PortLabel": "http", "Tags": ["http", "v1"]}
    metrics = {**web, "Name": f"{name}-metrics", "PortLabel": "metrics", "Tags": ["metrics"]}
    task = {
        "Name": TASK, "Driver": "docker", "Resources": {"CPU": 500, "MemoryMB": 1024},
        "Config": {"image": f"registry.invalid/{name}:1.0.0", "ports": ["http", "metrics"]},
        "Env": {"LOG_LEVEL": "info", "PORT": "${NOMAD_PORT_http}"},
        "Services": [] if number % 5 else [metrics],
    }  # fmt: skip
    group = {
        "Name": "web", "Count": count, "Services": [web], "Tasks": [task],
        "Networks": [{"DynamicPorts": [{"Label": "http"}, {"Label": "metrics"}]}],
        "Update": {"MaxParallel": 2, "ProgressDeadline": 3600 * 10**9},
    }  # fmt: skip
    return {
        "ID": name, "Name": name, "Type": "service", "TaskGroups": [group],
        "Namespace": NAMESPACES[number % len(NAMESPACES)], "Datacenters": DATACENTERS,
    }  # fmt: skip


def running(alloc: Json, restarts: int = 0) -> Json:
    """The update a client sends for a healthy allocation; it keeps ten task events."""
    now = time.time_ns()
    history: list[tuple[str, str, Json]] = [
        ("Received", "Task received by client", {}),
        ("Task Setup", "Building Task Directory", {"message": "Building Task Directory"}),
        ("Driver", "Downloading image", {"image": f"registry.invalid/{alloc['JobID']}:1.0.0"}),
        ("Started", "Task started by client", {}),
    ]
    history += min(restarts, 4) * [
        ("Terminated", "Exit Code: 1", {"exit_code": "1", "signal": "0", "oom_killed": "false"}),
        ("Restarting", "Task restarting in 15s", {"restart_reason": "Restart within policy"}),
        history[-1],
    ]
    events = [
        {"Type": kind, "DisplayMessage": text, "Details": details, "Time": now + i * 10**9}
        for i, (kind, text, details) in enumerate(history[-10:], 1 - len(history[-10:]))
    ]
    state = {"State": "running", "StartedAt": go_time(now), "Restarts": restarts, "Events": events}
    state["LastRestart"] = go_time(now - 10**9) if restarts else None
    return {
        "ID": alloc["ID"], "NodeID": alloc["NodeID"], "TaskStates": {TASK: state},
        "ClientStatus": "running", "ClientDescription": "Tasks are running",
        "DeploymentStatus": {"Healthy": True, "Timestamp": go_time(now)},
    }  # fmt: skip


def registrations(alloc: Json) -> list[Json]:
    """What a client registers for `alloc`: the group service, then any task service."""
    group = make_job(int(alloc["JobID"].removeprefix("svc-")), 0)["TaskGroups"][0]
    owned = [(f"group-{group['Name']}", group["Services"][0])]
    owned += [(TASK, service) for service in group["Tasks"][0]["Services"]]
    ports = {port["Label"]: port for port in alloc["AllocatedResources"]["Shared"]["Ports"]}
    return [
        {
            "ID": f"_nomad-task-{alloc['ID']}-{owner}-{service['Name']}-{service['PortLabel']}",
            "ServiceName": service["Name"], "Tags": service["Tags"], "AllocID": alloc["ID"],
            "Namespace": alloc["Namespace"], "JobID": alloc["JobID"], "NodeID": alloc["NodeID"],
            "Datacenter": DATACENTERS[int(alloc["NodeName"][4:]) % len(DATACENTERS)],
            "Address": ports[service["PortLabel"]]["HostIP"],
            "Port": ports[service["PortLabel"]]["Value"],
        }
        for owner, service in owned
    ]  # fmt: skip


def join(rpc: Rpc, node: Json, tries: int = 50) -> None:
    """Register a node and mark it ready."""
    try:
        rpc.call("Node.Register", node["ID"], Node=node, AuthToken="")  # secret not yet known
    except FleetError as error:
        if "keyring" not in str(error) or not tries:
            raise
        time.sleep(0.2)  # a new leader needs a moment to create its signing key
        return join(rpc, node, tries - 1)
    rpc.call("Node.UpdateStatus", node["ID"], NodeID=node["ID"], Status="ready")


def start(rpc: Rpc, allocs: list[Json]) -> None:
    """Register the services of one node's allocations and report them running."""
    node_id = allocs[0]["NodeID"]
    services = [service for alloc in allocs for service in registrations(alloc)]
    rpc.call("ServiceRegistration.Upsert", node_id, Services=services)
    rpc.call("Node.UpdateAlloc", node_id, Alloc=[running(alloc) for alloc in allocs])


def deregister(rpc: Rpc, service: Json) -> None:
    """Remove a registration, if it is there."""
    try:
        key = {"ID": service["ID"], "Namespace": service["Namespace"]}
        rpc.call("ServiceRegistration.DeleteByID", service["NodeID"], **key)
    except FleetError as error:
        if "not found" not in str(error):
            raise


def fill(args: argparse.Namespace) -> list[Json]:
    """Create the nodes, jobs and allocations that are absent; return live allocations."""
    nodes = api(args.http, "/v1/nodes")
    if any(node["NodeClass"] != "fleet-sim" for node in nodes):  # e.g. a tunnel to a real cluster
        raise FleetError("the server has real client nodes; use a throwaway server")
    version = api(args.http, "/v1/agent/self")["member"]["Tags"]["build"]
    ready = {int(node["Name"][4:]) for node in nodes if node["Status"] == "ready"}
    each(args.rpc, join, [make_node(n, version) for n in range(args.nodes) if n not in ready])
    for namespace in NAMESPACES[1:]:
        api(args.http, "/v1/namespace", {"Name": namespace})
    for number in range(len(api(args.http, "/v1/jobs?namespace=*")), args.jobs):
        api(args.http, "/v1/jobs", {"Job": make_job(number, args.count)})
    placed, deadline = -1, 0.0
    while placed < args.jobs * args.count:
        groups = [job["JobSummary"]["Summary"] for job in api(args.http, "/v1/jobs?namespace=*")]
        total = sum(group["web"]["Starting"] + group["web"]["Running"] for group in groups)
        if total > placed:
            placed, deadline = total, time.monotonic() + TIMEOUT
        elif time.monotonic() > deadline:
            raise FleetError(f"the scheduler stopped at {placed} allocations")
        time.sleep(1)
    allocs = api(args.http, "/v1/allocations?namespace=*&resources=true&task_states=false")
    allocs = [a for a in allocs if a["ClientStatus"] in ("pending", "running")]
    pending: dict[str, list[Json]] = {}
    for alloc in allocs:
        if alloc["ClientStatus"] == "pending":
            pending.setdefault(alloc["NodeID"], []).append(alloc)
    each(args.rpc, start, list(pending.values()))
    return sorted(allocs, key=lambda alloc: stable_id(alloc["Name"]))  # a repeatable shuffle


def plant(args: argparse.Namespace, allocs: list[Json]) -> list[Json]:
    """Break group services. Each kind draws on its own third of the allocations."""
    faults = []
    with closing(Rpc(args.rpc)) as rpc:
        for third, kind in enumerate(("missing", "zero_port", "orphan")):
            for alloc in allocs[third::3][: getattr(args, kind)]:
                if kind == "orphan":  # left by an allocation the server no longer knows
                    alloc = {**alloc, "ID": stable_id("gone", alloc["Name"])}
                service = registrations(alloc)[0]
                if kind == "zero_port":
                    service["Port"] = 0
                if kind == "missing":
                    deregister(rpc, service)
                else:
                    rpc.call("ServiceRegistration.Upsert", alloc["NodeID"], Services=[service])
                faults.append({
                    "kind": kind, "namespace": alloc["Namespace"],
                    "service": service["ServiceName"], "alloc_id": alloc["ID"],
                })  # fmt: skip
    return faults


def churn(args: argparse.Namespace, allocs: list[Json]) -> int:
    """Restart random tasks at a steady rate and return how many. Faults stay as planted."""
    begin, restarts = time.monotonic(), dict.fromkeys((alloc["ID"] for alloc in allocs), 0)

    def restart(rpc: Rpc, tick: int) -> None:
        time.sleep(max(0, begin + tick / args.churn - time.monotonic()))
        if time.monotonic() > begin + args.seconds:
            return  # the server cannot keep up: drop the tick, do not overrun
        alloc = random.Random(tick).choice(allocs)
        restarts[alloc["ID"]] += 1
        for service in registrations(alloc)[1:]:  # task services go and return with the task
            deregister(rpc, service)
            rpc.call("ServiceRegistration.Upsert", alloc["NodeID"], Services=[service])
        rpc.call("Node.UpdateAlloc", alloc["NodeID"], Alloc=[running(alloc, restarts[alloc["ID"]])])

    each(args.rpc, restart, range(args.churn * args.seconds))
    return sum(restarts.values())


def crash(args: argparse.Namespace, allocs: list[Json]) -> None:
    """Leave every allocation of the first jobs waiting to restart after its third crash."""

    def report(rpc: Rpc, alloc: Json) -> None:
        update = running(alloc, 3)
        state = update["TaskStates"][TASK]
        state |= {"State": "pending", "Events": state["Events"][:-1]}
        rpc.call("Node.UpdateAlloc", alloc["NodeID"], Alloc=[update | {"ClientStatus": "pending"}])

    each(args.rpc, report, sorted(allocs, key=lambda alloc: alloc["JobID"])[: args.crash])


def main() -> None:
    """Check the arguments, then fill, plant and churn."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--http", type=loopback, required=True, metavar="URL", help="http://127.0.0.1:4646")
    add("--rpc", type=loopback, required=True, metavar="HOST:PORT", help="127.0.0.1:4647")
    add("--nodes", type=int, required=True, help="simulated client nodes")
    add("--jobs", type=int, required=True, help="service jobs")
    add("--count", type=int, required=True, help="allocations per job")
    add("--missing", type=int, default=0, help="running allocations left unregistered")
    add("--zero-port", type=int, default=0, help="registrations with port 0")
    add("--orphan", type=int, default=0, help="registrations of unknown allocations")
    add("--churn", type=int, default=0, metavar="PER_SECOND", help="task restarts per second")
    add("--seconds", type=int, default=0, help="how long to churn")
    add("--crash", type=int, default=0, help="allocations to leave in a crash loop")
    args = parser.parse_args()
    total, wanted = args.jobs * args.count, (args.missing, args.zero_port, args.orphan)
    if min(args.nodes, args.jobs, args.count) < 1 or total > args.nodes * ALLOCS_PER_NODE:
        parser.error(f"sizes must be positive, with at most {ALLOCS_PER_NODE} allocations a node")
    if min(wanted) < 0 or max(wanted) > total // 3:
        parser.error(f"each kind of fault takes 0 to {total // 3}")
    if (args.churn or args.seconds) and min(args.churn, args.seconds) < 1:
        parser.error("--churn and --seconds go together and must be positive")
    try:
        begin, allocs = time.monotonic(), fill(args)
        summary: Json = {"allocs": len(allocs), "fill_seconds": round(time.monotonic() - begin, 1)}
        summary["faults"] = plant(args, allocs)
        print(f"fleet: {len(allocs)} allocations running", file=sys.stderr)
        crash(args, allocs)
        summary["restarts"] = churn(args, allocs)
    except (FleetError, OSError, http.client.HTTPException, msgpack.UnpackException) as error:
        sys.exit(f"fleet: {error}")
    print(json.dumps(summary, indent=2))


if __name__ == "__main__":
    main()
