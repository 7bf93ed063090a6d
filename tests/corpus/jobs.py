"""Makes a Nomad job from an entry of jobs.toml, for the case's driver and service provider."""

from __future__ import annotations

from cases import Json, merged
from lab import IMAGE

SECOND = 10**9
# A job's own constraint replaces the one by which Nomad asks for a newer Consul.
OLD_CONSUL = {"LTarget": "${attr.consul.version}", "Operand": "semver", "RTarget": ">= 1.7.0"}


def task(name: str, entry: Json, driver: str) -> Json:
    command, *arguments = entry.get("wrapper", []) + entry["command"]
    config = {"command": command, "args": arguments}
    if driver == "docker":
        mounts = ["/opt/apps:/opt/apps:ro", "/srv/shop:/srv/shop:ro", "/srv/volumes:/srv/volumes"]
        config |= {"image": IMAGE, "volumes": mounts} | (
            {} if entry.get("bridge") or entry.get("portless") else {"ports": ["http"]}
        )
    templates = [{"Splay": SECOND, **template} for template in entry.get("templates", {}).values() if template["EmbeddedTmpl"]]
    plain = {
        "Name": name, "Driver": driver, "User": entry.get("user", ""), "Config": config, "Env": entry.get("env", {}),
        "Templates": templates, "Resources": {"CPU": entry.get("cpu", 200), "MemoryMB": entry.get("memory", 128)},
        "LogConfig": {"MaxFiles": 2, "MaxFileSizeMB": 1},
    }  # fmt: skip
    return merged(plain, entry.get("task", {}))


def specification(name: str, entry: Json, driver: str, provider: str) -> Json:
    driver = entry.get("driver", driver)
    check = {"Name": "ready", "Type": "http", "Path": "/health", "Interval": 3 * SECOND, "Timeout": 2 * SECOND}
    checks = [] if entry.get("unchecked") else [merged(check, entry.get("check", {}))]
    service = merged({"Name": name, "Provider": provider, "PortLabel": "http", "Checks": checks}, entry.get("service", {}))
    services = [] if entry.get("portless") else [service]
    constraints = entry.get("constraints", []) + [OLD_CONSUL] * (provider == "consul")
    if "node" in entry:
        constraints.append({"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": entry["node"]})
    others = [task(own, {"portless": True, **each}, driver) for own, each in entry.get("other_tasks", {}).items()]
    port = {"Label": "http", "To": entry.get("to", 0)}
    group = {
        "Name": entry["group_name"], "Count": entry.get("count", 1), "Constraints": constraints, "Services": services,
        "Tasks": [task(entry["task_name"], entry, driver), *others], "EphemeralDisk": {"SizeMB": 20},
        "Networks": [{"Mode": "bridge" if entry.get("bridge") else "host", "DynamicPorts": [port]}],
    }  # fmt: skip
    job = merged({"ID": name, "Name": name, "Type": "service", "Datacenters": ["dc1"]}, entry.get("job", {}))
    if job["Type"] == "service":
        group |= {
            "Spreads": [{"Attribute": "${node.unique.name}", "Weight": 100}],
            "Update": {"MaxParallel": 2, "MinHealthyTime": 2 * SECOND},
            "RestartPolicy": {"Attempts": 3, "Delay": 5 * SECOND, "Interval": 300 * SECOND, "Mode": "fail"},
        }
    return job | {"TaskGroups": [merged(group, entry.get("group", {}))]}
