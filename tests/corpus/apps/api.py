#!/opt/apps/bin/python
"""An order service. What it needs comes from its environment, and every error is a library's or Python's own."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import select
import signal
import ssl
import sys
import tempfile
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

env = os.environ.get
logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
log = logging.getLogger("orders")
WORKERS = int(env("WORKERS", "4"))
prices = os.urandom(int(env("PRICE_TABLE_MB", "1")) << 20)
receipts: list[bytes] = []


def pause(seconds: float) -> None:
    """`time.sleep` fails under libfaketime."""
    select.select([], [], [], seconds)


def place_order() -> None:
    if "DB_PASSWORD" in os.environ:
        import psycopg2

        login = {"user": "shop", "password": env("DB_PASSWORD"), "dbname": env("DB_NAME", "postgres"), "connect_timeout": 2}
        with contextlib.closing(psycopg2.connect(host=env("DB_HOST", "localhost"), port=env("DB_PORT", "5432"), **login)) as db:
            db.cursor().execute("select 1")
    if "CACHE_PASSWORD" in os.environ:
        import redis

        place = {"host": env("CACHE_HOST", "localhost"), "port": int(env("CACHE_PORT", "6379")), "socket_timeout": 1.5}
        with redis.Redis(password=env("CACHE_PASSWORD"), retry=None, **place) as cache:
            cache.set("last-order", time.time())
    if url := env("PAYMENTS_URL"):
        urllib.request.urlopen(url, timeout=1.5, context=ssl.create_default_context(cafile=env("PAYMENTS_CA"))).close()
    if spool := env("SPOOL"):
        with tempfile.NamedTemporaryFile(dir=spool, buffering=0) as order:
            order.write(prices[:8192])
    if template := env("RECEIPT_TEMPLATE"):
        Path(template).read_text()
    hashlib.pbkdf2_hmac("sha256", b"card", b"salt", int(env("HASH_ROUNDS", "1")))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path not in ("/health", "/live"):
            return self.send_error(404)
        status, body = 200, b"ok"
        try:
            if self.path == "/health":
                place_order()
        except Exception as error:
            status, body = 503, f"{type(error).__name__}: {error}".encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        print(format % arguments, flush=True)


signal.signal(signal.SIGINT, lambda *_: sys.exit(0))
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
pause(float(env("WARM_UP", "0")))
server = ThreadingHTTPServer((env("LISTEN", "0.0.0.0"), int(env("PORT") or os.environ["NOMAD_PORT_http"])), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
log.info("Listening on http://%s:%d with %d workers", *server.server_address, WORKERS)
for number in range(1000, 10**9):
    receipts.append(os.urandom(int(env("RECEIPT_KB", "0")) << 10))
    try:
        place_order()
        log.info("order %d placed", number)
    except Exception:
        log.exception("order %d failed", number)
    pause(3)
