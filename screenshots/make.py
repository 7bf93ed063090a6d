#!/usr/bin/env python3
"""Draws the README's pictures from the running demo. Needs the packages pyte and pillow, and DejaVu Sans Mono."""

from __future__ import annotations

import argparse
import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from pathlib import Path

import pyte
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]
CELL = (9, 19)
# By the names that pyte gives the first colours of the palette.
NAMES = ("background", "default", "cd0000", "00cd00", "cdcd00", "00cdcd")
DARK = ((22, 24, 29), (216, 220, 226), (244, 100, 104), (140, 200, 120), (232, 190, 96), (92, 190, 210))
LIGHT = ((252, 252, 250), (36, 40, 46), (196, 30, 40), (20, 124, 50), (150, 104, 0), (0, 116, 140))

# A name, the keys that lead there from the screen before, and a text that shows that it is there.
TOUR = [
    ("overview", "", "node-unreachable"),
    ("cause", "/orders-web\r", "orders-db"),
    *((tab, "\x1b\t" if tab == "jobs" else "\t", tab.upper()) for tab in ("jobs", "services", "nodes", "servers", "timeline")),
    ("finding", "\t/redis\r\r", "FINDING service-missing"),
    ("allocation", "\r", "Memory used"),
    ("logs", "qq\x1b@storefront\rl", "slow request"),
    ("versions", "qv", "Config.image"),
    ("json", "qy", "TaskGroups"),
    ("files", "qf", "alloc/"),
    ("job", "q", "Groups"),
    ("actions", "q/redis\rX", "(recommended)"),
    ("plan", "\r", "To go ahead"),
    ("outcome", "redis\r", "OUTCOME"),
    ("audit", "q:audit\r", "AUDIT"),
    *((view, f":{view}\r", view.upper()) for view in ("allocations", "top", "volumes", "events", "deployments")),
    ("help", "?", "HELP"),
    ("storm", ":overview\r\x1b", "heartbeat-storm"),
    ("rewind", "[[", "PAST"),
]
IN_README = ("overview", "jobs", "services", "nodes")
# The page, its cause and the repair: the keys, a text that shows, and for how many seconds the frame stands.
ANIMATION = [
    ("", "CRIT orders-db fails", 4),
    ("/breaks\r", "WARN us-c07 breaks", 5),
    ("X", "(recommended)", 2),
    ("\r\r", "To go ahead", 5),
    ("\ta full disk\rus-c07", "> us-c07", 2),
    ("\r", "OUTCOME", 4),
]


class Demo:
    def __init__(self, binary: str, columns: int, rows: int) -> None:
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        self.process = subprocess.Popen([binary, "demo"], stdin=slave, stdout=slave, env={}, start_new_session=True)

    def run_for(self, seconds: float) -> None:
        ends = time.monotonic() + seconds
        while select.select([self.master], [], [], max(0.03, ends - time.monotonic()))[0]:
            # pyte knows no dim, so italics stand in for it.
            self.stream.feed(os.read(self.master, 1 << 16).replace(b"\x1b[2m", b"\x1b[3m").replace(b"\x1b[22m", b"\x1b[22;23m"))

    def go(self, keys: str, text: str) -> None:
        for key in keys:
            os.write(self.master, key.encode())
            self.run_for(0.12)
        for _ in range(240):
            self.run_for(0.5)
            if text in "\n".join(self.screen.display):
                return
        raise TimeoutError(f"{text!r} never showed on:\n" + "\n".join(self.screen.display))

    def picture(self, colours: tuple[Colour, ...]) -> Image.Image:
        palette, (width, height) = dict(zip(NAMES, colours)), CELL
        fonts = [ImageFont.truetype(name, 15) for name in ("DejaVuSansMono.ttf", "DejaVuSansMono-Bold.ttf")]
        image = Image.new("RGB", ((self.screen.columns + 2) * width, (self.screen.lines + 1) * height), palette["background"])
        pen = ImageDraw.Draw(image)
        for row in range(self.screen.lines):
            for column in range(self.screen.columns):
                cell, left, top = self.screen.buffer[row][column], (column + 1) * width, row * height + height // 2
                ink, paper = palette.get(cell.fg, palette["default"]), palette["background"]
                if cell.italics:
                    ink = tuple((own * 3 + back * 2) // 5 for own, back in zip(ink, paper))
                if cell.reverse:
                    pen.rectangle((left, top, left + width - 1, top + height - 1), fill=ink)
                pen.text((left, top), cell.data, font=fonts[cell.bold], fill=paper if cell.reverse else ink)
        return image


def animate(binary: str, size: list[int], path: Path) -> None:
    demo, frames = Demo(binary, *size), []
    try:
        for keys, text, _ in ANIMATION:
            demo.go(keys, text)
            frames.append(demo.picture(DARK).quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE))
    finally:
        demo.process.terminate()
        demo.process.wait()
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=[each[2] * 1000 for each in ANIMATION], loop=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--size", default="140x38", help="columns x rows")
    parser.add_argument("--light", action="store_true", help="as on a light terminal")
    parser.add_argument("--all", type=Path, metavar="DIRECTORY", help="draw every screen of the tour, into this directory")
    options = parser.parse_args()
    directory = options.all or Path(__file__).parent
    directory.mkdir(parents=True, exist_ok=True)
    demo = Demo(options.binary, *map(int, options.size.split("x")))
    try:
        demo.run_for(40)  # By then the election has happened, and the countdown runs.
        for name, keys, text in TOUR:
            demo.go(keys, text)
            if options.all or name in IN_README:
                demo.picture(LIGHT if options.light else DARK).save(directory / f"{name}.png", optimize=True)
    finally:
        demo.process.terminate()
        demo.process.wait()
    if not options.all:
        animate(options.binary, [*map(int, options.size.split("x"))], directory / "repair.gif")


if __name__ == "__main__":
    main()
