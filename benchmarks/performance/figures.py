"""What each case shares: sides that take turns, their medians, and the lines that are printed."""

import os
import re
import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

_T = TypeVar("_T")
ROUNDS = int(os.environ.get("ROUNDS") or 3)


class WrongResultError(Exception):
    """A side did other work than it should have, so its time means nothing."""


def expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        raise WrongResultError(f"{what}: {found!r:.2000}, where {wanted!r:.2000} was expected")


def in_turns(sides: Mapping[str, Callable[[], _T]], rounds: int = ROUNDS) -> dict[str, list[_T]]:
    """Each round runs every side, and in the reverse order of the last, so that drift favours none."""
    results: dict[str, list[_T]] = {name: [] for name in sides}
    for number in range(rounds):
        for name in reversed(list(sides)) if number % 2 else sides:
            results[name].append(sides[name]())
            print(f"round {number + 1}, {name}: {results[name][-1]}", file=sys.stderr, flush=True)
    return results


def median_of(name: str, values: list[float], unit: str) -> float:
    middle = statistics.median(values)
    print(f"{name}: {middle:.4g} {unit} (median of {len(values)}, {min(values):.4g} to {max(values):.4g})")
    return middle


def peak_mb(status: str) -> float:
    """From the text of /proc/PID/status."""
    (kib,) = re.findall(r"VmHWM:\s+(\d+)", status)
    return int(kib) * 1024 / 1e6


@dataclass(frozen=True)
class Target:
    name: str
    value: float
    at_most: float | None = None
    at_least: float | None = None

    @property
    def is_met(self) -> bool:
        low, high = self.at_least, self.at_most
        return (low is None or self.value >= low) and (high is None or self.value <= high)

    def __str__(self) -> str:
        bound = f"at most {self.at_most:g}" if self.at_least is None else f"at least {self.at_least:g}"
        return f"{'met   ' if self.is_met else 'MISSED'} {self.name}: {self.value:.4g} ({bound})"
