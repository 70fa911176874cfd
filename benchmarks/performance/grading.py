"""The 16 runnable instances with their gold patches: the official harness, benchgate twice, and bare pods.

A patch that is not the gold one also gets the runs that check for cheating, so that is measured too.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchgate.files import Fetched, File
from benchgate.suites import Problem, read_suite
from benchmarks.performance import bare_pods, runs
from benchmarks.performance.api import Object, connected
from benchmarks.performance.figures import Target, expect, in_turns, median_of
from hack import podman, trial
from tests import standins

# The first is the equal one. Only the official harness gets the others, which can only favour it.
_PARALLELISMS = [int(each) for each in (os.environ.get("PARALLELISMS") or "2 8 16").split()]
_HARMLESS = (
    "diff --git a/NOTES b/NOTES\nnew file mode 100644\n--- /dev/null\n+++ b/NOTES\n@@ -0,0 +1 @@\n+Fixed.\n"
)


def measure() -> list[Target]:
    if not (data := os.environ.get("BENCHGATE_TEST_DATA")):
        raise trial.CommandError("set BENCHGATE_TEST_DATA to the folder that holds swe-bench/runnable.json")
    rows = [
        row | {"image": standins.IMAGE_TEMPLATE.format(instance_id=row["instance_id"])}
        for row in standins.rows(Path(data), sorted(standins.runnable(Path(data))))
    ]
    images, equal = [row["image"] for row in rows], _PARALLELISMS[0]
    trial.install()
    with (
        runs.namespaces() as (namespace,),
        podman.service(images) as service,
        podman.builder(images) as engine,
    ):
        gold, other = (
            {"suite": runs.source(rows), "predictions": runs.source(_predictions(rows, more))}
            for more in ("", _HARMLESS)
        )
        sides: dict[str, Callable[[], float]] = {
            f"official at {n}": partial(_official, rows, service, n) for n in reversed(_PARALLELISMS)
        }
        sides["benchgate run"] = partial(_local, rows, engine, equal)
        sides["cluster"] = partial(_cluster, namespace, gold, len(rows), equal)
        sides["bare pods"] = lambda: asyncio.run(bare_pods.seconds(namespace, _problems(rows), equal))
        sides["cluster, with the checks"] = partial(_cluster, namespace, other, len(rows), equal)
        took = {name: median_of(name, seconds, "s") for name, seconds in in_turns(sides).items()}
    official, best = took[f"official at {equal}"], min(took[f"official at {n}"] for n in _PARALLELISMS)
    ours = "benchgate run", "cluster", "cluster, with the checks"
    return [
        *(Target(f"{name}, times faster at {equal}", official / took[name], at_least=2.5) for name in ours),
        *(Target(f"{name}, times faster than its best", best / took[name], at_least=1) for name in ours),
        Target("cluster against bare pods", took["cluster"] / took["bare pods"], at_most=1.15),
    ]


def _predictions(rows: list[Object], more: str = "") -> list[Object]:
    return [
        {"instance_id": row["instance_id"], "model_name_or_path": "gold", "model_patch": row["patch"] + more}
        for row in rows
    ]


def _problems(rows: list[Object]) -> list[Problem]:
    suite = read_suite(Fetched.of("suite", File("suite", runs.jsonl(rows))))
    return [problem for problem in suite.problems if isinstance(problem, Problem)]


def _cluster(namespace: str, spec: Object, count: int, parallelism: int) -> float:
    async def run() -> runs.Watched:
        async with connected() as api:
            return await runs.complete(api, namespace, spec | {"parallelism": parallelism})

    watched = asyncio.run(run())
    expect(watched.status["outcomes"], {"resolved": count}, "the outcomes on the cluster")
    # Or the next side would share the machine with their removal.
    trial.kubectl("delete", "pods", "--all", "-n", namespace)
    return watched.seconds


def _official(rows: list[Object], variables: dict[str, str], parallelism: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        words = "swebench.harness.run_evaluation", "--run_id=bench", f"--max_workers={parallelism}"
        files = "--dataset_name=suite.jsonl", "--predictions_path=predictions.jsonl"
        took, _ = _timed(Path(folder), rows, {"HF_HUB_OFFLINE": "1", **variables}, *words, *files)
        summary = json.loads(Path(folder, "gold.bench.json").read_bytes())
    expect(summary["resolved_instances"], len(rows), "resolved by the official harness")
    return took


def _local(rows: list[Object], variables: dict[str, str], parallelism: int) -> float:
    spec: Object = {name: {"source": {"file": f"{name}.jsonl"}} for name in ("suite", "predictions")}
    with tempfile.TemporaryDirectory() as folder:
        run = runs.resource("BenchmarkRun", "bench", spec | {"parallelism": parallelism})
        Path(folder, "run.json").write_text(json.dumps(run))
        words = "benchgate.cli", "run", "-f", "run.json", "--out", "out", "-o", "json"
        took, said = _timed(Path(folder), rows, variables, *words)
    expect(json.loads(said)["outcomes"], {"resolved": len(rows)}, "the outcomes of benchgate run")
    return took


def _timed(folder: Path, rows: list[Object], variables: dict[str, str], *words: str) -> tuple[float, str]:
    (folder / "suite.jsonl").write_bytes(runs.jsonl(rows))
    (folder / "predictions.jsonl").write_bytes(runs.jsonl(_predictions(rows)))
    started = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", *words],
        cwd=folder,
        env={"HOME": str(folder), **variables},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise trial.CommandError(f"{words[0]} failed: {done.stderr[-2000:]}")
    return round(time.monotonic() - started, 2), done.stdout
