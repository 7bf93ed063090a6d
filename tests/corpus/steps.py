"""Takes a case through its steps. A step is a table whose first key names one of the methods below."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import time

import certificates
import machine
from cases import Case, Json, load, merged
from jobs import specification
from lab import MANAGEMENT_TOKEN, Agent, Lab, StagingError, wait_for
from names import Names

# Between the setup and the fault, so that no job is still on its first start.
QUIET_SECONDS = 35


def each_of(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


class Staging:
    def __init__(self, case: Case) -> None:
        noise = load("noise.toml")[case.scenario["noise"]] if "noise" in case.scenario else {}
        self.case, self.scenario, self.noise = case, case.scenario, noise
        catalogue = load("jobs.toml")
        catalogue = {role: merged(catalogue.get(entry.get("like"), {}), entry) for role, entry in catalogue.items()}
        self.names = Names(case, catalogue)
        self.entries = {role: merged(entry, noise.get("every_job", {})) for role, entry in catalogue.items()}
        self.entries = merged(self.entries, self.scenario.get("jobs", {}))
        self.driver, self.provider = self.scenario.get("driver", "raw_exec"), self.scenario.get("provider", "nomad")
        shape = {"consul": int(self.provider == "consul")} | self.names.fill(self.scenario.get("cluster", {}))
        self.lab = Lab(shape, self.driver == "docker")
        self.submitted: list[str] = []
        self.capturing: subprocess.Popen[str] | None = None

    def run(self) -> Json:
        """Returns the truth."""
        scenario = self.scenario
        self.take(scenario.get("prepare", []))
        self.lab.start()
        self.names.lab = self.lab
        os.environ |= self.credentials()
        self.take(self.noise.get("first", []) + scenario.get("setup", []))
        time.sleep(QUIET_SECONDS if self.submitted else 0)
        self.take(self.noise.get("before", []) + scenario.get("steps", []))
        if self.capturing is None:
            self.step_capture(scenario.get("duration", 10))
        assert self.capturing
        if self.capturing.wait() != 0:
            raise StagingError(f"capture failed: {(machine.ROOT / 'capture.log').read_text().splitlines()[-1]}")
        # The truth must still hold at the capture's last moment.
        self.take(scenario.get("afterwards", []))
        facts = {"scenario": scenario["name"], "about": scenario["about"], "seed": self.case.seed, "driver": self.driver}
        known = {key: self.names.fill(scenario[key]) for key in ("source", "noise", "asked") if key in scenario}
        incidents = self.names.fill(each_of(scenario.get("incident", [])))
        involved = {name for each in incidents for name in each.get("hurt", []) + [cause.get("name") for cause in each["cause"]]}
        bystanders = {self.names.jobs[role] for role in self.submitted if incidents} - involved
        return (
            facts
            | known
            | {"incidents": incidents, "innocent": sorted(bystanders | set(self.names.fill(scenario.get("innocent", []))))}
        )

    def credentials(self) -> dict[str, str]:
        """For the console, and for the programs of a step."""
        tokens = dict.fromkeys(("NOMAD_TOKEN", "CONSUL_HTTP_TOKEN"), MANAGEMENT_TOKEN)
        trust = dict.fromkeys(("NOMAD_CACERT", "CONSUL_CACERT"), str(certificates.AUTHORITY))
        return (tokens if self.lab.shape.get("acl") else {}) | (trust if self.lab.shape.get("tls") else {})

    def take(self, steps: list[Json]) -> None:
        for step in steps:
            # Names within a job are filled in when it is submitted.
            (verb, subject), *options = (step if next(iter(step)) in ("run", "submit") else self.names.fill(step)).items()
            getattr(self, f"step_{verb}")(subject, **dict(options))

    def agent(self, name: str | None) -> Agent:
        return self.lab.agents[name] if name else self.lab.nomad

    def step_submit(self, roles: Json, **changes: Json) -> None:
        """The changes are to the job's entry, and stay for its later versions."""
        for role in each_of(roles):
            entry = self.entries[role] = merged(self.entries[role], changes)
            if role not in self.submitted:
                self.submitted.append(role)
                self.take(entry.get("prepare", []))
            # A job reads only those of its dependencies that the scenario has.
            text = "".join(part for needed, part in entry.get("reads", {}).items() if needed in self.submitted)
            if text:
                entry = merged(entry, {"templates": {"reads": {"DestPath": "local/env", "Envvars": True, "EmbeddedTmpl": text}}})
            job = specification(self.names.jobs[role], self.names.fill(entry), self.driver, self.provider)
            self.lab.nomad.text("PUT", "jobs", {"Job": job})

    def step_run(self, roles: Json, **changes: Json) -> None:
        self.step_submit(roles, **changes)
        self.step_healthy(roles)

    def verdicts(self, role: str) -> list[bool]:
        """For each allocation that should run, whether it does and passes its checks."""
        nomad, job = self.lab.nomad, self.names.jobs[role]
        wanted = [each for each in nomad.get(f"job/{job}/allocations") if each["DesiredStatus"] == "run"]

        def passes(allocation: Json) -> bool:
            if (
                allocation["ClientStatus"] != "running"
                or self.entries[role].get("unchecked")
                or self.entries[role].get("portless")
            ):
                return bool(allocation["ClientStatus"] == "running")
            if self.provider == "consul":
                return allocation["ID"] in self.lab.agents["consul-1"].text("GET", f"health/service/{job}?passing")
            checks = nomad.get(f"client/allocation/{allocation['ID']}/checks") or {}
            return bool(checks) and all(check["Status"] == "success" for check in checks.values())

        return [passes(each) for each in wanted if not each.get("NextAllocation")]

    def step_healthy(self, roles: Json) -> None:
        for role in each_of(roles):
            path = f"job/{self.names.jobs[role]}"

            def is_done(role: str = role, path: str = path) -> bool:
                job, deployment, verdicts = (
                    self.lab.nomad.get(path),
                    self.lab.nomad.get(f"{path}/deployment"),
                    self.verdicts(role),
                )
                is_deployed = deployment and deployment["Status"] == "successful" and deployment["JobVersion"] == job["Version"]
                has_none = job["Type"] != "service" or job["TaskGroups"][0]["Update"]["MaxParallel"] == 0
                return bool(is_deployed or has_none) and all(verdicts) and len(verdicts) >= job["TaskGroups"][0]["Count"]

            wait_for(f"healthy {role}", is_done, 90)

    def step_sick(self, roles: Json, partly: bool = False) -> None:
        for role in each_of(roles):
            wait_for(f"sick {role}", lambda role=role: not (all if partly else any)(self.verdicts(role) or [False]))

    def step_call(self, request: str, body: Json = None, at: str | None = None, keep: Json = None) -> None:
        """`keep` gives names to fields of the answer."""
        method, path = request.split(" ", 1)
        answer = wait_for(request, lambda: [self.agent(at).text(method, path, body)], 15)[0]
        self.names.values |= {name: json.loads(answer)[field] for name, field in (keep or {}).items()}

    def step_until(
        self, path: str, has: str = "", count: int = 1, lacks: str = "", at: str | None = None, within: int = 150
    ) -> None:
        """The patterns are looked for in the answer, or in the error."""

        def holds() -> bool:
            try:
                text = self.agent(at).text("GET", path)
            except OSError as error:
                text = str(error)
            return len(re.findall(has, text)) >= count and not (lacks and re.search(lacks, text))

        wait_for(f"{has or 'end of ' + lacks} in {path}", holds, within)

    def step_logged(self, pattern: str, count: int = 1, by: str | None = None) -> None:
        """By any task, or by the agent of that name."""
        files = f"{by}/agent.log" if by else "*/data/alloc/*/alloc/logs/*.0"

        def lines() -> int:
            return sum(len(re.findall(pattern, log.read_text(errors="replace"))) for log in machine.ROOT.glob(files))

        wait_for(f"line with {pattern}", lambda: lines() >= count, 150)

    def step_shell(self, script: str) -> None:
        machine.shell(script)

    def step_spawn(self, script: str) -> None:
        with open(machine.ROOT / "spawned.log", "a") as log:
            subprocess.Popen(["sh", "-c", script], cwd=machine.ROOT, stdout=log, stderr=log)

    def step_firewall(self, rule: str, hook: str = "prerouting") -> None:
        """It comes before Docker's address translation."""
        subprocess.run(
            ["nft", f"table ip wall {{ chain {hook} {{ type filter hook {hook} priority -150; {rule}; }}; }}"], check=True
        )

    def step_signal(self, role: str, name: str = "SIGKILL") -> None:
        allocation, task = self.names.part_of_job(self.names.jobs[role], "alloc"), self.entries[role]["task_name"]
        self.lab.nomad.text("PUT", f"client/allocation/{allocation}/signal", {"Signal": name, "Task": task})

    def step_sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def step_kill(self, agents: Json, gently: bool = False) -> None:
        for name in each_of(agents):
            self.agent(name).stop(gently)

    def step_restart(self, name: str, config: Json = None, gently: bool = False) -> None:
        agent = self.agent(name)
        agent.stop(gently)
        agent.config = merged(agent.config, config or {})
        agent.start()

    def step_move(self, name: str, to: str, config: Json = None) -> None:
        """Restarts a Nomad agent at another address, with its data."""
        agent = self.agent(name)
        agent.ip, agent.url = to, agent.url.replace(agent.ip, to)
        self.step_restart(name, merged({"bind_addr": to, "advertise": dict.fromkeys(("http", "rpc", "serf"), to)}, config or {}))

    def step_certify(self, name: str, role: str, seconds: int | None = None) -> None:
        """Writes NAME.pem and NAME.key."""
        certificates.issue(name, role, "127.0.0.1", seconds)

    def step_freeze(self, agents: Json) -> None:
        for name in each_of(agents):
            self.agent(name).process.send_signal(signal.SIGSTOP)

    def step_thaw(self, agents: Json) -> None:
        for name in each_of(agents):
            self.agent(name).process.send_signal(signal.SIGCONT)

    def step_add_server(self, name: str) -> None:
        self.lab.server(name, "east", len(self.lab.regions["east"]))

    def step_add_client(self, name: str) -> None:
        self.lab.client(name)

    def step_add_consul(self, name: str, config: Json) -> None:
        self.lab.consul(name, config)

    def step_capture(self, seconds: int) -> None:
        """Begins the capture, which goes on while later steps are taken."""
        capturing = self.capturing = self.console("capture", str(machine.CAPTURE), f"--duration={seconds}s")
        progress = machine.ROOT / "capture.log"
        wait_for("first samples", lambda: capturing.poll() is not None or "samples" in progress.read_text())

    def console(self, *arguments: str) -> subprocess.Popen[str]:
        """Its standard error goes to a file that is named after the command."""
        entry, environment = self.names.fill(self.scenario.get("entry", {})), {"HOME": str(machine.ROOT), **self.credentials()}
        if self.lab.regions:
            environment["NOMAD_ADDR"] = self.agent(entry.get("nomad")).url
        if self.lab.shape["consul"]:
            environment["CONSUL_HTTP_ADDR"] = self.agent(entry.get("consul", "consul-1")).url
        if "token" in entry:
            environment["NOMAD_TOKEN"] = entry["token"]
        command = [machine.BINARY, *(() if self.lab.regions else ("--no-nomad",)), *arguments]
        with open(machine.ROOT / f"{arguments[0]}.log", "w") as log:
            return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=log, text=True)

    def chain(self, paged: list[str], *source: str) -> list[str]:
        answer = json.loads(self.console("why", *paged, "-o", "json", *source).communicate()[0] or "{}")
        first = next(iter(answer.get("incidents", [answer])), {})
        return [step["name"] for step in first.get("chain", [])] + ["(no cause)"] * (not first.get("cause_found"))

    def remarks(self, truth: Json) -> list[str]:
        """How long a new `why` takes, and where it differs from the capture's. It may, since only the capture has a past."""
        found = []
        for incident in truth["incidents"]:
            paged, began = [incident["paged"]] if "paged" in incident else [], time.monotonic()
            live = self.chain(paged)
            found.append(f"why took {time.monotonic() - began:.1f} s")
            if live != (played := self.chain(paged, "--from", str(machine.CAPTURE))):
                found.append(f"live {live}, but captured {played}")
        return found
