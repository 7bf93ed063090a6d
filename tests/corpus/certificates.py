"""A throw-away certificate authority for clusters with TLS."""

from __future__ import annotations

import time

import machine

AUTHORITY = machine.ROOT / "ca.pem"
NEW_KEY = "openssl req -x509 -quiet -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 365"


def issue(agent: str, role: str, ip: str, seconds: int | None = None) -> dict[str, str]:
    """The settings that Nomad and Consul both take. `role` is such as `server.east.nomad`. `seconds` cuts its life short."""
    if not AUTHORITY.exists():
        machine.shell(f"/opt/apps/bin/{NEW_KEY} -subj /CN=lab -keyout ca.key -out {AUTHORITY}")
    names = f"subjectAltName=DNS:{role},DNS:localhost,IP:{ip},IP:127.0.0.1"
    end = time.strftime("-not_after %Y%m%d%H%M%SZ", time.gmtime(time.time() + seconds)) if seconds else ""
    machine.shell(
        f"/opt/apps/bin/{NEW_KEY} -subj /CN={role} -CA {AUTHORITY} -CAkey ca.key -keyout {agent}.key -out {agent}.pem "
        f"-addext {names} -addext basicConstraints=CA:FALSE {end}"
    )
    return {"ca_file": str(AUTHORITY), "cert_file": f"{machine.ROOT / agent}.pem", "key_file": f"{machine.ROOT / agent}.key"}
