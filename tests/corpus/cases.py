"""Reads the scenarios, and makes the cases of each."""

from __future__ import annotations

import random
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = Any
HERE = Path(__file__).resolve().parent


@dataclass
class Case:
    name: str
    seed: int
    scenario: Json

    def chance(self, purpose: str) -> random.Random:
        """Each purpose has its own sequence, so that a new choice does not shift the others."""
        return random.Random(f"{self.seed} {self.name} {purpose}")


def load(name: str) -> Json:
    return tomllib.loads((HERE / name).read_text())


def merged(base: Json, more: Json) -> Json:
    """Tables are joined, and anything else is replaced."""
    if not (isinstance(base, dict) and isinstance(more, dict)):
        return more
    return base | {key: merged(base.get(key), value) for key, value in more.items()}


def all_cases(seed: int) -> list[Case]:
    cases = []
    for path in sorted((HERE / "scenarios").glob("*.toml")):
        for name, scenario in load(f"scenarios/{path.name}").items():
            for number, variation in enumerate(scenario.pop("cases", [{}]), 1):
                cases.append(Case(f"{name}-{number}", seed, merged(scenario, variation) | {"name": name}))
    return cases
