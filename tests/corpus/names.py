"""Fills in the <names> of a scenario. Each keeps the value that it had when it was first used."""

from __future__ import annotations

import re

from cases import Case, Json
from lab import MANAGEMENT_TOKEN, Lab, StagingError, wait_for

NAME = re.compile(r"<([a-z][\w-]*)(?:\.([a-z_]+))?>")


class Names:
    def __init__(self, case: Case, catalogue: Json) -> None:
        self.case, self.lab = case, None
        clients = [f"worker-{number + 1}" for number in range(case.scenario.get("cluster", {}).get("clients", 2))]
        case.chance("nodes").shuffle(clients)
        self.jobs = {role: case.chance(role).choice(entry["names"]) for role, entry in catalogue.items()}
        provider = case.scenario.get("provider", "nomad")
        self.values: dict[str, str] = {
            **self.jobs,
            **dict(zip(("node", "second_node", "third_node", "fourth_node"), clients)),
            "lookup": "service" if provider == "consul" else "nomadService",
            "management_token": MANAGEMENT_TOKEN,
            **case.scenario.get("values", {}),
        }

    def fill(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self.fill(key): self.fill(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.fill(each) for each in value]
        if not isinstance(value, str):
            return value
        text = NAME.sub(lambda found: self.value(found[1], found[2]), value)
        # What stands for a port or a count alone is a number.
        return int(text) if NAME.fullmatch(value) and text.isdigit() else text

    def value(self, name: str, part: str | None) -> str:
        key = f"{name}.{part}" if part else name
        if key not in self.values:
            self.values[key] = str(self.part_of(name, part) if part else self.server_by_role(name))
        return str(self.fill(self.values[key]))

    def running_lab(self) -> Lab:
        if self.lab is None:
            raise StagingError("that name has no value until the cluster runs")
        return self.lab

    def server_by_role(self, name: str) -> str:
        lab = self.running_lab()
        is_consul = name.startswith("consul_")
        servers = (
            [agent for agent in lab.agents.values() if agent.name.startswith("consul-")] if is_consul else lab.regions["east"]
        )
        leader = wait_for("leader", lambda: servers[0].get("status/leader")).split(":")[0]
        self.case.chance("servers").shuffle(servers := list(servers))
        servers.sort(key=lambda server: server.ip != leader)
        for role, server in zip(("leader", "follower", "second_follower"), servers):
            self.values["consul_" * is_consul + role] = server.name
        if name not in self.values:
            raise StagingError(f"<{name}> is no name")
        return self.values[name]

    def part_of(self, name: str, part: str) -> Json:
        lab = self.running_lab()
        if name in self.jobs:
            return self.part_of_job(self.jobs[name], part)
        host = name if name in lab.agents else self.value(name, None)
        match part:
            case "consul":
                return f"{host}.consul"
            case "id":
                return next(node["ID"] for node in lab.nomad.get("nodes") if node["Name"] == host)
            case "task_ip":
                return lab.task_ip_of(host)
            case "url":
                return lab.agents[host].url
            case "pid":
                return lab.agents[host].process.pid
            case "ip":
                return lab.ip_of(host)
        raise StagingError(f"an agent has no {part}")

    def part_of_job(self, job: str, part: str) -> Json:
        """Of the first of its running allocations."""
        nomad = self.running_lab().nomad
        running = [each for each in nomad.get(f"job/{job}/allocations") if each["ClientStatus"] == "running"]
        allocation = nomad.get(f"allocation/{min(running, key=lambda each: each['Name'])['ID']}")
        port, group = allocation["AllocatedResources"]["Shared"]["Ports"][0], allocation["TaskGroup"]
        parts = {"alloc": allocation["ID"], "node": allocation["NodeName"], "ip": port["HostIP"], "port": port["Value"]}
        return (parts | {"registration": f"_nomad-task-{allocation['ID']}-group-{group}-{job}-http"})[part]
