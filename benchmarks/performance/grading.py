"""The 16 runnable instances with their gold patches: the official harness, benchgate twice, and bare pods.

A patch that is not the gold one also gets the runs that check for cheating, so that is measured too.
"""

import os
from collections.abc import Callable
from functools import partial

from benchmarks.performance import graders, runs
from benchmarks.performance.figures import Target, in_turns, median_of
from hack import podman, trial

# The first is the equal one. Only the official harness gets the others, which can only favour it.
_PARALLELISMS = [int(each) for each in (os.environ.get("PARALLELISMS") or "2 8 16").split()]
_HARMLESS = (
    "diff --git a/NOTES b/NOTES\nnew file mode 100644\n--- /dev/null\n+++ b/NOTES\n@@ -0,0 +1 @@\n+Fixed.\n"
)


def measure() -> list[Target]:
    rows = graders.runnable_rows()
    images, equal = [row["image"] for row in rows], _PARALLELISMS[0]
    trial.install()
    with (
        runs.namespaces() as (namespace,),
        podman.service(images) as service,
        podman.builder(images) as engine,
    ):
        gold, other = graders.spec_of(rows), graders.spec_of(rows, _HARMLESS)
        sides: dict[str, Callable[[], float]] = {
            f"official at {n}": partial(graders.official, rows, service, n) for n in reversed(_PARALLELISMS)
        }
        sides["benchgate run"] = partial(graders.local, rows, engine, equal)
        sides["cluster"] = partial(graders.cluster, namespace, gold, len(rows), equal)
        sides["bare pods"] = partial(graders.bare, namespace, rows, equal)
        sides["cluster, with the checks"] = partial(graders.cluster, namespace, other, len(rows), equal)
        took = {name: median_of(name, seconds, "s") for name, seconds in in_turns(sides).items()}
    official, best = took[f"official at {equal}"], min(took[f"official at {n}"] for n in _PARALLELISMS)
    ours = "benchgate run", "cluster", "cluster, with the checks"
    return [
        *(Target(f"{name}, times faster at {equal}", official / took[name], at_least=2.5) for name in ours),
        *(Target(f"{name}, times faster than its best", best / took[name], at_least=1) for name in ours),
        Target("cluster against bare pods", took["cluster"] / took["bare pods"], at_most=1.15),
    ]
