"""What the benchmark measures with: a counting and delaying relay, a terminal, and process figures."""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import tempfile
import termios
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import pyte

from agents import Agent, wait_for

# Nothing of the user's own clusters or config may apply.
ENVIRONMENT = {"PATH": os.environ["PATH"], "HOME": "/nonexistent", "NOMAD_NAMESPACE": "*"}
READ_AHEAD_SECONDS = 0.025


class Relay:
    def __init__(self, agent: Agent, round_trip: float = 0) -> None:
        self.agent, self.delay = agent, round_trip / 2
        self.requests = self.evidence_requests = self.probes = self.open = self.most_open = 0
        self.url = ""
        threading.Thread(target=lambda: asyncio.run(self._listen()), daemon=True).start()
        wait_for(lambda: self.url)

    async def _listen(self) -> None:
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        await server.serve_forever()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        with contextlib.suppress(OSError):
            await asyncio.sleep(self.delay * 2)  # The handshake.
            upstream_reader, upstream_writer = await asyncio.open_connection(self.agent.ip, self.agent.port)
            await asyncio.gather(self._copy(reader, upstream_writer, writer), self._copy(upstream_reader, writer))
        self.open -= 1

    async def _copy(
        self, source: asyncio.StreamReader, sink: asyncio.StreamWriter, back: asyncio.StreamWriter | None = None
    ) -> None:
        later = asyncio.get_running_loop().call_later
        with contextlib.suppress(OSError):
            while data := await source.read(1 << 18):
                self.requests += data.startswith(b"GET /")
                self.probes += data.startswith(b"GET /v1/client/stats")
                self.evidence_requests += bool(re.match(rb"GET /v1/(client/(?!stats)|allocation/|job/[^/ ]+/versions)", data))
                # Simulated nodes hold no connection to the server, so only the relay can answer for them.
                if back and data.startswith(b"GET /v1/client/stats"):
                    back.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{}")
                else:
                    later(self.delay, lambda data=data: sink.is_closing() or sink.write(data))
        later(self.delay, sink.close)


class Terminal:
    def __init__(self, command: list[str], columns: int = 140, rows: int = 45) -> None:
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.master, slave = pty.openpty()
        self.unparsed: deque[tuple[float, bytes]] = deque()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        # A dashboard records, and reads what earlier ones recorded.
        self.home = tempfile.TemporaryDirectory()
        self.started, environment = time.perf_counter(), ENVIRONMENT | {"HOME": self.home.name}
        self.process = subprocess.Popen(command, stdin=slave, stdout=slave, env=environment, start_new_session=True)

    def row(self, number: int) -> str:
        return "".join(self.screen.buffer[number][column].data for column in range(self.screen.columns))

    def shows(self, text: str) -> int:
        """In how many rows."""
        return sum(text in self.row(number) for number in range(self.screen.lines))

    def until(self, holds: Callable[[], object], seconds: float = 300) -> float:
        """When the bytes arrived that made it hold."""
        arrived, deadline = time.perf_counter(), time.perf_counter() + seconds
        while not holds():
            if not self.unparsed and not self._read(deadline):
                raise TimeoutError("\n".join(self.screen.display))
            arrived, data = self.unparsed.popleft()
            self.stream.feed(data)
        return arrived

    def _read(self, deadline: float) -> bool:
        """Reads on for a while before anything is parsed, since pyte takes longer over a frame than the program does."""
        while (left := deadline - time.perf_counter()) > 0 and select.select([self.master], [], [], left)[0]:
            data = os.read(self.master, 1 << 16)
            self.unparsed.append((time.perf_counter(), data))
            deadline = min(deadline, self.unparsed[0][0] + READ_AHEAD_SECONDS)
        return bool(self.unparsed)

    def idle(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while self.unparsed or self._read(deadline):
            self.stream.feed(self.unparsed.popleft()[1])

    def press(self, keys: str, answered: Callable[[], object]) -> float:
        pressed = time.perf_counter()
        os.write(self.master, keys.encode())
        return self.until(answered, 20) - pressed

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.home.cleanup()


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def usage(command: list[str]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MiB. GNU time starts it, since a child of ours would inherit our own peak."""
    timed = ["/usr/bin/time", "--quiet", "--format=%e %U %S %M", *command]
    said = subprocess.run(timed, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True).stderr
    seconds, user, system, kib = map(float, said.split()[-4:])
    return seconds, user + system, kib / 1024


def cost(command: list[str]) -> tuple[float, float]:
    """Wall seconds and peak MiB."""
    seconds, _, mib = usage(command)
    return seconds, mib


def instructions(command: list[str]) -> int:
    counted = ["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null", *command]
    said = subprocess.run(counted, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True).stderr
    return int(re.findall(r"Collected : (\d+)", said)[-1])
