#!/usr/bin/env python3
"""Measures a nomadscope binary against real agents. Needs nomad and consul on PATH, GNU time, valgrind and requirements.txt."""

from __future__ import annotations

import argparse
import contextlib
import http.client
import json
import random
import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import agents
import growth
import keys
import simulated_day
from agents import Agent, wait_for
from instruments import ENVIRONMENT, Relay, Terminal, cost, cpu_seconds, instructions, resident_mib

INCIDENTS = Path(__file__).resolve().parent.parent / "tests" / "incidents"


def transfer_floor(server: Agent) -> float:
    """Seconds to fetch the least that a full picture needs, over four connections, and throw it away."""
    started = time.perf_counter()
    paths = ["allocations?namespace=*&task_states=false&resources=true", "nodes"]
    paths += [f"job/{job['ID']}?namespace={job['Namespace']}" for job in server.get("jobs?namespace=*")]
    for listed in server.get("services?namespace=*"):
        paths += [f"service/{each['ServiceName']}?namespace={listed['Namespace']}" for each in listed["Services"]]
    queue = iter(paths)

    def drain(_: int) -> None:
        with contextlib.closing(http.client.HTTPConnection(server.ip, server.port)) as connection:
            for path in queue:
                connection.request("GET", f"/v1/{path}")
                connection.getresponse().read()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(drain, range(4)))
    return time.perf_counter() - started


def first_read(binary: str, server: Agent, size: str, planted: set[str]) -> None:
    check = [binary, "check", "--address", server.url, "--settle", "0s", "-o", "json"]
    findings = json.loads(subprocess.run(check, env=ENVIRONMENT, capture_output=True).stdout)["findings"]
    found = {each["subject"]["allocation"] for each in findings if each["rule"].startswith("service-")}
    floor, seconds, mib = map(statistics.median, zip(*[(transfer_floor(server), *cost(check)) for _ in range(3)]))
    cli_seconds, cli_mib = cost(["nomad", "alloc", "status", f"-address={server.url}", "-json"])
    print(f"{size}: check {seconds:.2f} s, {seconds / floor:.2f}x the floor of {floor:.2f} s, {mib:.0f} MiB")
    print(f"{size}: {len(found & planted)} of {len(planted)} faults found, {len(found - planted)} invented")
    # Every fourth job is in the default namespace.
    healthy = next(name for number in range(4, 200, 4) if (name := f"svc-{number:04}") not in json.dumps(findings))
    variants = (["check", "--settle", "0s"], ["check", healthy, "--settle", "0s"], ["capacity"])
    commands = [[binary, *words, "--address", server.url] for words in (*variants, ["capacity", "--without-datacenter", "dc2"])]
    whole, one_job, capacity, what_if = map(statistics.median, zip(*[[cost(each)[0] for each in commands] for _ in range(3)]))
    print(f"{size}: check JOB takes {one_job / whole:.2f} of a full check's time")
    print(f"{size}: capacity {capacity:.2f} s, and without a third of the nodes {what_if:.2f} s")
    print(f"{size}: nomad alloc status -json {cli_seconds:.1f} s, {cli_mib:.0f} MiB")


def capture(binary: str, server: Agent, planted: set[str]) -> None:
    relay = Relay(server)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "fleet.capture")
        cost([binary, "check", "--settle", "0s", "--address", relay.url])
        of_check = relay.requests
        seconds, mib = cost([binary, "capture", str(path), "--settle", "0s", "--address", relay.url])
        print(f"capture: {seconds:.0f} s, {mib:.0f} MiB, a file of {path.stat().st_size / 2**20:.1f} MiB")
        print(f"  {relay.requests - of_check} requests, where check makes {of_check}; {relay.most_open} connections")
        check = [binary, "check", "--from", str(path), "-o", "json"]
        findings = json.loads(subprocess.run(check, env=ENVIRONMENT, capture_output=True).stdout)["findings"]
        found = {each["subject"]["allocation"] for each in findings if each["rule"].startswith("service-")}
        seconds, mib = cost(check)
        print(f"check --from it: {seconds:.1f} s, {mib:.0f} MiB")
        print(f"  {len(found & planted)} of {len(planted)} faults found, {len(found - planted)} invented")


def headless(binary: str, server: Agent, planted: set[str]) -> None:
    relay = Relay(server)
    command = [binary, "watch", "--address", relay.url, "-o", "json"]
    watch = subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True)
    lines: list[str] = []
    kept = (line for line in watch.stdout or () if '"timeline"' not in line)
    threading.Thread(target=lambda: [lines.append(line) for line in kept], daemon=True).start()

    def counters() -> tuple[float, ...]:
        return time.monotonic(), relay.requests, cpu_seconds(watch.pid), cpu_seconds(server.pid)

    try:
        time.sleep(20)
        before = counters()
        time.sleep(30)
        seconds, requests, ours, _ = (late - early for early, late in zip(before, counters()))
        print(f"at rest: {ours / seconds:.2%} of a core, {requests / seconds:.1f} requests/s, {resident_mib(watch.pid):.0f} MiB")
        churn, before, delays = server.churn(25), counters(), []
        for number in (4, 8, 12, 16, 24, 28, 32, 36):  # In the default namespace, and with no task service.
            time.sleep(2.5)
            victim = next(each for each in server.get(f"service/svc-{number:04}") if each["AllocID"] not in planted)
            server.raw(f"service/{victim['ServiceName']}/{victim['ID']}", "DELETE")
            deleted, seen = time.perf_counter(), len(lines) - 1
            wait_for(lambda victim=victim, seen=seen: any(victim["AllocID"] in line for line in lines[max(seen - 20, 0) :]))
            delays.append(time.perf_counter() - deleted)
        seconds, requests, ours, theirs = (late - early for early, late in zip(before, counters()))
        rate = json.loads(churn.communicate()[0])["restarts"] / 25
        print(f"at {rate:.0f} restarts/s: a loss is suspected in {statistics.median(delays):.2f} s, at worst {max(delays):.2f} s")
        print(f"  CPU {ours / theirs:.2f}x the server's, {requests / seconds:.1f} requests/s, {relay.most_open} connections")
    finally:
        watch.kill()


def after_churn(binary: str, server: Agent) -> None:
    check = [binary, "check", "--settle", "0s", "--address", server.url]
    at_rest = statistics.median(cost(check)[0] for _ in range(3))
    server.churn(90).communicate()
    print(f"check just after 90 s of churn: {cost(check)[0] / at_rest:.1f}x one at rest")


def causes(binary: str, server: Agent) -> None:
    """It leaves the fleet with 1,000 crashed allocations, so it comes last."""
    relay = Relay(server)
    watch = subprocess.Popen([binary, "watch", "--address", relay.url], env=ENVIRONMENT, stdout=subprocess.DEVNULL)
    try:
        time.sleep(30)
        start = relay.evidence_requests
        server.fleet("50k", "--crash", "1000").communicate()
        time.sleep(60)
        total = relay.evidence_requests - start
        print(f"watch, from a crash of 1,000 allocations to a minute after: {total} requests for evidence")
    finally:
        watch.kill()
    relay = Relay(server)
    cost([binary, "why", "svc-0004", "--address", relay.url])
    print(f"why JOB after that crash: {relay.evidence_requests} requests for evidence, {relay.probes} probes")
    commands = [[binary, *words, "--address", server.url] for words in (["why", "svc-0004"], ["check", "--settle", "0s"])]
    why, check = map(statistics.median, zip(*[[cost(command)[0] for command in commands] for _ in range(5)]))
    print(f"  it takes {why:.2f} s, and check {check:.2f} s")


def record(binary: str, server: Agent, path: Path, minutes: int) -> None:
    """In every five minutes, one has 200 restarts a second. After the first of them, 1,000 allocations stay down."""
    command = [binary, "watch", "--address", Relay(server).url, "--record", str(path)]
    watch, ends = subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL), time.monotonic() + minutes * 60
    try:
        sizes = []
        while (left := ends - time.monotonic()) > 0:
            time.sleep(min(left, 60))
            sizes.append(resident_mib(watch.pid))
            if len(sizes) % 4 == 1:
                server.churn(60).communicate()
            if len(sizes) == 1:
                server.fleet("50k", "--crash", "1000").communicate()
        print(f"recording: {sizes[0]:.0f} MiB resident after a minute, {max(sizes):.0f} at most, {sizes[-1]:.0f} at the end")
    finally:
        watch.terminate()
        watch.wait()


def seeks(binary: str, path: Path, minutes: int) -> None:
    ended = path.stat().st_mtime
    with contextlib.closing(Terminal([binary, "replay", str(path)])) as terminal:

        def shows(moment: float) -> bool:
            clocks = (time.strftime("%H:%M:%SZ", time.gmtime(moment - early)) for early in range(-1, 4))
            return any(clock in terminal.row(0)[-12:] for clock in clocks)

        loaded = terminal.until(lambda: shows(ended)) - terminal.started
        delays = []
        for second in random.Random(1).sample(range(30, minutes * 60 - 30, 5), 30):
            typed = time.strftime(":at %FT%TZ\r", time.gmtime(ended - second))
            delays.append(terminal.press(typed, lambda second=second: shows(ended - second)))
        print(f"{minutes} minutes of 50,000 allocations: {path.stat().st_size / 2**20:.0f} MiB, its end shown in {loaded:.1f} s")
        print(f"  a first visit to a moment takes {statistics.median(delays):.2f} s, at worst {max(delays):.2f} s")
        print(f"  {resident_mib(terminal.process.pid):.0f} MiB resident")
    seconds, mib = sorted(cost([binary, "check", "--from", str(path)]) for _ in range(3))[1]
    print(f"  check --from it: {seconds:.2f} s, {mib:.0f} MiB")


def day_of_churn(binary: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "day.rec")
        for hours in (1, 6, 24):
            simulated_day.write(path, hours)
            seconds, mib = cost([binary, "check", "--from", str(path)])
            print(f"{hours} simulated hours of churn: at most {mib:.0f} MiB, played in {seconds:.0f} s")


def drift(binary: str) -> None:
    """A count that a busy machine does not change. A capture is played through the same code as a live session."""
    count = instructions([binary, "check", "--from", str(INCIDENTS / "two-causes-1" / "cluster.capture")])
    print(f"check --from a fixed capture: {count / 1e6:,.0f} million instructions")


def far_regions(binary: str, cache: Path) -> None:
    with agents.nomad() as server:
        server.fill("5k", cache)
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(agents.nomad(number + 1, f"region-{number}")) for number in range(10)]
        for server in servers:
            server.raw("operator/snapshot", "PUT", (cache / "fleet-5k.snap").read_bytes())
            server.raw(f"agent/join?address={servers[0].ip}:4648", "PUT")
        wait_for(lambda: len(servers[0].get("regions")) == 10)
        relay = Relay(servers[0], round_trip=0.1)
        terminal = stack.enter_context(contextlib.closing(Terminal([binary, "--address", relay.url])))
        terminal.until(lambda: terminal.shows("nomadscope"))
        terminal.press(":regions\r", lambda: terminal.shows("REGIONS"))
        for what, sign in (("leaders", "1/1 spare"), ("what runs", "/5000"), ("health and every registration", " live")):
            at = terminal.until(lambda sign=sign: terminal.shows(sign) >= len(servers))
            print(f"ten regions of 5,000 at 100 ms: {what} after {at - terminal.started:.1f} s")
        print(f"  {relay.requests} requests, {relay.most_open} connections to the entry server")


def main() -> None:
    on_large_fleet = ["50k", "tenfold", "capture", "headless", "after-churn", "keys", "causes"]
    parts = ["instructions", "5k", *on_large_fleet, "consul", "regions", "replay", "day"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/nomadscope-bench", help="for fleets and recordings")
    parser.add_argument("--minutes", type=int, default=5, help="the length of the recording for replay")
    options = parser.parse_args()
    binary, only = options.binary, set(options.only)
    if "instructions" in only:
        drift(binary)
    if "5k" in only:
        with agents.nomad() as server:
            first_read(binary, server, "5k", server.fill("5k", options.cache))
    if only.intersection(on_large_fleet):
        with agents.nomad() as server:
            planted = server.fill("50k", options.cache)
            if "50k" in only:
                first_read(binary, server, "50k", planted)
            if "tenfold" in only:
                growth.allocations(binary, server, planted)
            if "capture" in only:
                capture(binary, server, planted)
            if "headless" in only:
                headless(binary, server, planted)
            if "after-churn" in only:
                after_churn(binary, server)
            if "keys" in only:
                keys.measure(binary, server)
            if "causes" in only:
                causes(binary, server)
    if "consul" in only:
        growth.catalog(binary)
    if "regions" in only:
        far_regions(binary, options.cache)
    if "replay" in only:
        recording = options.cache / f"{options.minutes}-minutes.rec"
        if not recording.exists():
            with agents.nomad() as server:
                server.fill("50k", options.cache)
                record(binary, server, recording, options.minutes)
        seeks(binary, recording, options.minutes)
    if "day" in only:
        day_of_churn(binary)


if __name__ == "__main__":
    main()
