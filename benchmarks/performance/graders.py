"""The ways to grade the runnable instances. Each gives its seconds, if it resolves them all."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchgate.files import Fetched, File
from benchgate.suites import Problem, read_suite
from benchmarks.performance import bare_pods, runs
from benchmarks.performance.api import Object, connected
from benchmarks.performance.figures import expect
from hack import trial
from tests import standins


def runnable_rows() -> list[Object]:
    if not (data := os.environ.get("BENCHGATE_TEST_DATA")):
        raise trial.CommandError("set BENCHGATE_TEST_DATA to the folder that holds swe-bench/runnable.json")
    return [
        row | {"image": standins.IMAGE_TEMPLATE.format(instance_id=row["instance_id"])}
        for row in standins.rows(Path(data), sorted(standins.runnable(Path(data))))
    ]


def spec_of(rows: list[Object], more: str = "") -> Object:
    """Grades each row's gold patch, with `more` added to it."""
    return {"suite": runs.source(rows), "predictions": runs.source(_predictions(rows, more))}


def _predictions(rows: list[Object], more: str = "") -> list[Object]:
    return [
        {"instance_id": row["instance_id"], "model_name_or_path": "gold", "model_patch": row["patch"] + more}
        for row in rows
    ]


def bare(namespace: str, rows: list[Object], parallelism: int) -> float:
    suite = read_suite(Fetched.of("suite", File("suite", runs.jsonl(rows))))
    problems = [problem for problem in suite.problems if isinstance(problem, Problem)]
    return asyncio.run(bare_pods.seconds(namespace, problems, parallelism))


def cluster(namespace: str, spec: Object, count: int, parallelism: int) -> float:
    async def run() -> runs.Watched:
        async with connected() as api:
            return await runs.complete(api, namespace, spec | {"parallelism": parallelism})

    watched = asyncio.run(run())
    expect(watched.status["outcomes"], {"resolved": count}, "the outcomes on the cluster")
    # Or the next side would share the machine with their removal.
    trial.kubectl("delete", "pods", "--all", "-n", namespace)
    return watched.seconds


def official(rows: list[Object], variables: dict[str, str], parallelism: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        words = "swebench.harness.run_evaluation", "--run_id=bench", f"--max_workers={parallelism}"
        files = "--dataset_name=suite.jsonl", "--predictions_path=predictions.jsonl"
        took, _ = _timed(Path(folder), rows, {"HF_HUB_OFFLINE": "1", **variables}, *words, *files)
        summary = json.loads(Path(folder, "gold.bench.json").read_bytes())
    expect(summary["resolved_instances"], len(rows), "resolved by the official harness")
    return took


def local(rows: list[Object], variables: dict[str, str], parallelism: int) -> float:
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
