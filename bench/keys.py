"""The time from a key to the frame that answers it, on the large fleet under churn."""

from __future__ import annotations

import contextlib
import math
import random
import re
import statistics
from collections.abc import Container

from agents import Agent
from instruments import Relay, Terminal

COLUMNS, ROWS = 200, 60
# At the foot of a page the cursor stays, and only the text of its row tells that it has moved.
AGES_AND_SPACES, NAME_LENGTH = re.compile(r"\d+[smhd]\b|\s"), 50
PRESSES = 400
LONGEST_PAUSE_SECONDS = 0.06
ERASE, ESCAPE = "\x7f", "\x1b"
# The cursor keeps away from the first row, on which `k` would change nothing.
MOVES = "jjk" * 5 + "/s" + ERASE + "\r"

# What is measured, the view that it starts in, and the keys, which are repeated.
ROUNDS = [
    *[(tab, tab, MOVES) for tab in ("incidents", "jobs", "services", "nodes", "timeline")],
    ("servers", "servers", "/s" + ERASE + "\r"),  # With one server, the cursor has nowhere to go.
    ("allocations", "allocations", "oOO" + "j" * 8 + "/svc-01" + ERASE * 6 + "\r"),
    ("switching tabs", "incidents", "\t"),
    ("opening a finding and its cause", "incidents", "\rqwq"),
    ("opening a job and its cause", "jobs", "j\rqwq"),
    ("searching", "incidents", "@svc-01" + ERASE * 6 + ESCAPE),
]


def what_keys_change(terminal: Terminal) -> object:
    """The selection, the tabs, the footer and the sort arrow. A frame that only brings new data nearly always keeps them."""
    rows = [row for row in range(ROWS) for column in (0, 1) if terminal.screen.buffer[row][column].data == "›"]
    arrows = [terminal.row(row).find(arrow) for row in (2, 3, 4) for arrow in "↑↓"]
    selected = [AGES_AND_SPACES.sub("", terminal.row(row))[:NAME_LENGTH] for row in rows]
    return rows, selected, terminal.row(1), terminal.row(ROWS - 1), arrows


def preview_title(terminal: Terminal) -> str:
    return next((line.rpartition("╭")[2] for line in map(terminal.row, range(2, 12)) if line.count("╭") == 2), "")


def show(terminal: Terminal, view: str) -> None:
    terminal.press(f":{view}\r", lambda: view.upper() in "".join(terminal.screen.display))
    terminal.idle(2)


def preview_delays(terminal: Terminal) -> list[float]:
    delays = []
    for key in "jjk" * 12:
        terminal.idle(0.2)
        before = preview_title(terminal)
        delays.append(1000 * terminal.press(key, lambda before=before: preview_title(terminal) != before))
    return delays


def key_delays(terminal: Terminal, typed: str) -> str:
    pauses, delays = random.Random(1), []
    for key in typed * math.ceil(PRESSES / len(typed)):
        terminal.idle(pauses.uniform(0, LONGEST_PAUSE_SECONDS))
        before = what_keys_change(terminal)
        delays.append(1000 * terminal.press(key, lambda before=before: what_keys_change(terminal) != before))
    median, *_, last = statistics.quantiles(delays, n=100, method="inclusive")[49:]
    return f"{len(delays)} keys: median {median:.1f} ms, 99% within {last:.1f} ms, at worst {max(delays):.1f} ms"


def rounds(terminal: Terminal, only: Container[str] | None = None) -> None:
    for name, view, typed in ROUNDS:
        if only is None or name in only:
            show(terminal, view)
            print(f"{name}, {key_delays(terminal, typed)}")


def measure(binary: str, server: Agent) -> None:
    with contextlib.ExitStack() as stack:
        terminal = stack.enter_context(contextlib.closing(Terminal([binary, "--address", Relay(server).url], COLUMNS, ROWS)))
        print(f"first frame: {(terminal.until(lambda: 'nomadscope' in terminal.row(0)) - terminal.started) * 1000:.0f} ms")
        terminal.until(lambda: terminal.shows("/50000") and terminal.shows(" live"))
        churn = server.churn(900)
        stack.callback(churn.kill)
        rounds(terminal)
        for view in ("incidents", "jobs", "services", "nodes"):
            show(terminal, view)
            delays = preview_delays(terminal)
            print(f"the preview in {view} follows in {statistics.median(delays):.0f} ms, at worst {max(delays):.0f} ms")
        assert churn.poll() is None, "the churn ended before the keys did"
