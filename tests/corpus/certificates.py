"""A throw-away certificate authority for clusters with TLS."""

from __future__ import annotations

import machine

AUTHORITY = machine.ROOT / "ca.pem"
NEW_KEY = "openssl req -x509 -quiet -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 365"


def issue(agent: str, role: str, ip: str) -> dict[str, str]:
    """The settings that Nomad and Consul both take. `role` is such as `server.east.nomad`."""
    if not AUTHORITY.exists():
        machine.shell(f"/opt/apps/bin/{NEW_KEY} -subj /CN=lab -keyout ca.key -out {AUTHORITY}")
    names = f"subjectAltName=DNS:{role},DNS:localhost,IP:{ip},IP:127.0.0.1"
    machine.shell(
        f"/opt/apps/bin/{NEW_KEY} -subj /CN={role} -CA {AUTHORITY} -CAkey ca.key -keyout {agent}.key -out {agent}.pem "
        f"-addext {names} -addext basicConstraints=CA:FALSE"
    )
    return {"ca_file": str(AUTHORITY), "cert_file": f"{machine.ROOT / agent}.pem", "key_file": f"{machine.ROOT / agent}.key"}
