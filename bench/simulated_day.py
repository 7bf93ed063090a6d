"""Continues the sample of recording format 2 with hours of churn. That format is played through the rules, in minutes."""

from __future__ import annotations

import gzip
import json
import random
import struct
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
SEED = Path(__file__).resolve().parent.parent / "tests" / "samples" / "recording-v2.rec"
HEADER = struct.Struct(">6sHBqI")
REGION = "us-east"
TICK_SECONDS = 2
RESTARTS_PER_TICK, REPLACEMENTS_PER_TICK = 4, 2
DISPATCH_SECONDS, JUDGING_SECONDS, COLLECTION_SECONDS = 10, 20, 600


def inputs(recording: bytes) -> Iterator[Json]:
    offset = 0
    while offset < len(recording):
        start, offset = offset + HEADER.size, offset + HEADER.size + HEADER.unpack_from(recording, offset)[-1]
        for line in map(json.loads, gzip.decompress(recording[start:offset]).splitlines()):
            if "Opening" in line:
                yield from line["Opening"]["setup"]["so_far"]
            elif "Input" in line:
                yield line["Input"]


class Region:
    """Tasks restart, allocations are replaced and jobs are dispatched. What has ended is collected in ten minutes."""

    def __init__(self, recording: bytes) -> None:
        self.random, self.index = random.Random(1), 10**6
        self.latest: Json = {}
        self.registrations: dict[str, list[Json]] = {}
        for each in inputs(recording):
            self.now = each["at"]
            update = each["news"]
            if "Site" in update:
                site, update = update["Site"]
                if (site["provider"], site["name"]) != ("nomad", REGION):
                    continue
                self.site = site
            elif "Discovery" in update and update["Discovery"]["provider"] != "nomad":
                continue
            if not isinstance(update, dict):
                continue
            self.latest |= update
            answer = update["Answered"][1].get("Ok", {}) if "Answered" in update else {}
            if "Job" in answer:
                self.spec = answer["Job"][1]["rows"][0]
            for entry in answer["Service"][1]["rows"] if "Service" in answer else ():
                self.registrations.setdefault(entry["allocation"], []).append(entry)
        self.allocations = [each for each in self.latest["Allocations"]["rows"] if each["status"] == "running"]

    def new_id(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128)))

    def changed(self, allocation: Json, **fields: object) -> Json:
        return allocation | {"modified": self.now, "modify_index": self.index} | fields

    def with_events(self, allocation: Json, *events: tuple[str, str]) -> Json:
        task = allocation["tasks"][0]
        added = [task["events"][0] | {"at": self.now, "kind": kind, "message": message} for kind, message in events]
        task = task | {"restarts": task["restarts"] + 1, "started": self.now, "events": (task["events"] + added)[-10:]}
        return self.changed(allocation, tasks=[task])

    def restart(self) -> list[Json]:
        position = self.random.randrange(len(self.allocations))
        events = (("Terminated", "Exit Code: 1"), ("Restarting", "Task restarting in 0s"), ("Started", "Task started by client"))
        self.allocations[position] = self.with_events(self.allocations[position], *events)
        return [{"Allocation": self.allocations[position]}]

    def started(self, like: Json, **fields: object) -> Json:
        task = like["tasks"][0]
        events = [task["events"][0] | {"at": self.now, "kind": "Started", "message": "Task started by client"}]
        task = task | {"restarts": 0, "started": self.now, "events": events}
        return self.changed(like, id=self.new_id(), created=self.now, tasks=[task], **fields)

    def replace(self) -> list[Json]:
        position = self.random.randrange(len(self.allocations))
        old = self.allocations[position]
        new = self.allocations[position] = self.started(old)
        gone = self.registrations.pop(old["id"], [])
        added = self.registrations[new["id"]] = [
            entry | {"id": entry["id"].replace(old["id"], new["id"]), "allocation": new["id"]} for entry in gone
        ]
        ended = self.changed(old, desired="stop", status="complete", replacement=new["id"])
        changes = [{"Allocation": new}, {"Allocation": ended}]
        return changes + [{"Deregistered": entry} for entry in gone] + [{"Registered": entry} for entry in added]

    def dispatch(self) -> list[Json]:
        key = {"namespace": "default", "name": f"export/dispatch-{self.new_id()}"}
        job = self.spec["job"] | {"key": key, "kind": "batch", "status": "dead", "parent": "export", "submitted": self.now}
        run = self.started(self.allocations[0], job=key, name=f"{key['name']}.web[0]", status="complete")
        return [{"Job": self.spec | {"job": job | {"spec_index": self.index}}}, {"Allocation": run}]

    def tick(self, second: int) -> Iterator[Json]:
        self.now, self.index = self.now + TICK_SECONDS * 1000, self.index + 1
        kinds = [self.restart] * RESTARTS_PER_TICK + [self.replace] * REPLACEMENTS_PER_TICK
        kinds += [self.dispatch] * (second % DISPATCH_SECONDS == 0)
        updates = [{name: self.latest[name]} for name in ("Leadership", "Autopilot")]
        updates.append({"Events": [self.index, [change for kind in kinds for change in kind()]]})
        if second % COLLECTION_SECONDS == 0:
            tables = {name: self.latest[name]["rows"] for name in ("Jobs", "ServiceNames")} | {"Allocations": self.allocations}
            updates += [{name: {"index": self.index, "rows": rows}} for name, rows in tables.items()]
        for news in [{"Discovery": self.latest["Discovery"]}] + [{"Site": [self.site, update]} for update in updates]:
            yield {"Input": {"at": self.now, "news": news}}
        if second % JUDGING_SECONDS == 0:
            yield {"Step": self.now}


def write(path: Path, hours: int) -> None:
    """It adds no keyframe, so a reader plays all of it."""
    region = Region(SEED.read_bytes())
    with path.open("wb") as file:
        file.write(SEED.read_bytes())
        for second in range(0, hours * 3600, TICK_SECONDS):
            body = gzip.compress("".join(json.dumps(line) + "\n" for line in region.tick(second)).encode(), 1)
            file.write(HEADER.pack(b"NMDSCP", 2, 0, region.now, len(body)) + body)
