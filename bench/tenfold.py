"""A mock that serves a real server's fleet several times over, each copy under new names and ids."""

from __future__ import annotations

import contextlib
import functools
import http.client
import re
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agents import Agent

# It stands for the copy's digit, in a name, in an address and at the end of an id.
MARK = b"\0"
ID = re.compile(rb"(-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{11})[0-9a-f]")
TABLES = re.compile(r"/v1/(nodes|jobs|allocations|services|deployments)\?(?!.*per_page)")
NAMED = re.compile(r"(/v1/(?:job|service)/s)(\d)(c-.*)")
BY_ID = re.compile(r"(/v1/(?:node|allocation)/)([0-9a-f-]{35})(\d)(.*)")
HEARTBEAT_SECONDS = 10


@contextlib.contextmanager
def serving(server: Agent, copies: int) -> Iterator[str]:
    """Yields its address. Its event stream stays silent, and every node answers a probe."""
    listed = server.get("nodes") + server.get("allocations?namespace=*&task_states=false")
    real_ids, has_ended = {each["ID"][:35]: each["ID"] for each in listed}, threading.Event()

    def fetch(path: str) -> tuple[int, str, bytes]:
        with contextlib.closing(http.client.HTTPConnection(server.ip, server.port)) as connection:
            connection.request("GET", path)
            reply = connection.getresponse()
            return reply.status, reply.getheader("X-Nomad-Index", "1"), reply.read()

    @functools.cache
    def marked(path: str) -> tuple[int, str, bytes]:
        status, index, body = fetch(path)
        body = body.replace(b"svc-", b"s\0c-").replace(b"sim-", b"s\0m-").replace(b'"127.1.', b'"127.1\0.')
        return status, index, ID.sub(lambda found: found[1] + MARK, body)

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, 1 << 16

        def log_message(self, *_: object) -> None:
            pass

        def begin(self, status: int, index: str, length: int | None) -> None:
            self.send_response(status)
            self.send_header("X-Nomad-Index", index)
            self.send_header(*(("Connection", "close") if length is None else ("Content-Length", str(length))))
            self.end_headers()

        def answer(self, status: int, index: str, body: bytes, copy: str = "") -> None:
            self.begin(status, index, len(body))
            self.wfile.write(body.replace(MARK, copy.encode()))

        def table(self) -> None:
            status, index, body = marked(self.path)
            rows = body.strip()[1:-1]
            self.begin(status, index, (len(rows) + 1) * copies + 1)
            for copy in range(copies):
                self.wfile.write(b"," if copy else b"[")
                self.wfile.write(rows.replace(MARK, str(copy).encode()))
            self.wfile.write(b"]")

        def stream(self) -> None:
            self.begin(200, "1", None)
            while True:
                self.wfile.write(b"{}\n")
                self.wfile.flush()
                if has_ended.wait(HEARTBEAT_SECONDS):
                    return

        def do_GET(self) -> None:
            if TABLES.match(self.path):
                self.table()
            elif named := NAMED.match(self.path):
                self.answer(*marked(f"{named[1]}v{named[3]}"), named[2])
            elif by_id := BY_ID.match(self.path):
                self.answer(*marked(by_id[1] + real_ids.get(by_id[2], by_id[2] + "0") + by_id[4]), by_id[3])
            elif self.path.startswith(("/v1/event/stream", "/v1/agent/monitor?")):
                self.stream()
            elif self.path.startswith("/v1/client/stats"):
                self.answer(200, "1", b"{}")
            else:
                self.answer(*fetch(self.path))

    class Server(ThreadingHTTPServer):
        def handle_error(self, *_: object) -> None:
            """A console that ends leaves its streams broken."""

    with Server(("127.0.0.1", 0), Handler) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{mock.server_address[1]}"
        finally:
            has_ended.set()
            mock.shutdown()
