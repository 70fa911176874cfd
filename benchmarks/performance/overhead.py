"""What an instance costs besides its tests: the same images and patches, with a script that does nothing.

The tests' own time varies by more than that, so the grading case cannot show it.
"""

from collections.abc import Callable
from functools import partial

from benchmarks.performance import graders, runs
from benchmarks.performance.api import Object
from benchmarks.performance.figures import Target, in_turns, median_of
from hack import podman, trial

_NO_TESTS: Object = {
    "eval_script": ": '>>>>> Start Test Output'\necho PASSED nothing\n: '>>>>> End Test Output'\n",
    "log_parser": "parse_log_pytest",
    "FAIL_TO_PASS": ["nothing"],
    "PASS_TO_PASS": [],
}


def measure() -> list[Target]:
    rows = [row | _NO_TESTS for row in graders.runnable_rows()]
    trial.install()
    with runs.namespaces() as (namespace,), podman.builder([row["image"] for row in rows]) as engine:
        sides: dict[str, Callable[[], float]] = {
            "benchgate run": partial(graders.local, rows, engine, 1),
            "cluster": partial(graders.cluster, namespace, graders.spec_of(rows), len(rows), 1),
            "bare pods": partial(graders.bare, namespace, rows, 1),
        }
        for name, seconds in in_turns(sides).items():
            median_of(name, [each / len(rows) for each in seconds], "s an instance")
    return []
