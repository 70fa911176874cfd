"""What the operator takes for 10,000 instances, beside 1,000. On the stand-in node."""

import asyncio
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.performance import made_up, runs
from benchmarks.performance.figures import Target, expect, in_turns, median_of, peak_mb
from benchmarks.performance.node import PLACEMENT, standing_in
from hack import trial

INSTANCES = int(os.environ.get("INSTANCES") or 10_000)
PARALLELISM = 100
# All that the operator writes for a run. A pod's status is the node's, and other Events are the scheduler's.
_WRITTEN = {("", "pods", ""), ("", "events", ""), ("networking.k8s.io", "networkpolicies", "")}
_WRITTEN |= {("benchgate.dev", "benchmarkruns", "status")}


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_ms_per_attempt: float
    peak_mb: float
    status_bytes: float
    status_writes_per_s: float
    api_writes_per_pod: float


def measure() -> list[Target]:
    trial.install()
    with runs.namespaces() as (namespace,):
        sizes = INSTANCES // 10, INSTANCES
        sides = {f"{n:,}": partial(_cost, namespace, n) for n in sizes}
        found = in_turns(sides)
    small, large = (
        Cost(
            **{
                name: median_of(f"{side}, {name}", [vars(each)[name] for each in costs], "")
                for name in vars(costs[0])
            }
        )
        for side, costs in found.items()
    )
    return [
        Target(
            "CPU per attempt, large against small", large.cpu_ms_per_attempt / small.cpu_ms_per_attempt, 1.2
        ),
        Target("peak MB", large.peak_mb, at_most=400),
        Target("bytes of the largest status", large.status_bytes, at_most=16_000),
        Target("writes of the status a second", large.status_writes_per_s, at_most=1),
        Target("API writes per pod", large.api_writes_per_pod, at_most=4),
    ]


def _cost(namespace: str, count: int) -> Cost:
    # An empty store, so that no round pays for the last. A new operator, so that its peak is this run's.
    trial.kubectl("delete", "benchmarkruns", "--all", "-n", namespace)
    for part in ("seaweedfs", "operator"):
        trial.kubectl("rollout", "restart", "-n", trial.SYSTEM, f"deployment/benchgate-{part}")
        trial.kubectl("rollout", "status", "-n", trial.SYSTEM, f"deployment/benchgate-{part}")
    suite = runs.source(made_up.rows(count))
    process = Path(f"/proc/{trial.process_of('operator')}")
    spec = {"control": "gold", "suite": suite, "sandbox": PLACEMENT, "parallelism": PARALLELISM}

    async def run() -> Cost:
        async with standing_in() as node:
            cpu_s, writes = _cpu_s(process), await asyncio.to_thread(_api_writes)
            watched = await runs.complete(node.api, namespace, spec)
            cpu_s = _cpu_s(process) - cpu_s
        writes = _api_writes() - writes - node.deletions
        expect(
            (watched.status["outcomes"], len(node.pods)), ({"resolved": count}, count), "outcomes and pods"
        )
        trial.verify(watched.status["receipts"]["uri"])
        return Cost(
            seconds=watched.seconds,
            cpu_ms_per_attempt=cpu_s * 1000 / count,
            peak_mb=peak_mb((process / "status").read_text()),
            status_bytes=watched.largest_status,
            status_writes_per_s=watched.status_writes / watched.seconds,
            api_writes_per_pod=writes / count,
        )

    return asyncio.run(run())


def _cpu_s(process: Path) -> float:
    """With that of its children."""
    fields = (process / "stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def _api_writes() -> float:
    lines = trial.kubectl("get", "--raw", "/metrics").splitlines()
    text = "".join(f"{line}\n" for line in lines if line.startswith("apiserver_request_total"))
    return sum(
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.labels["verb"] not in ("GET", "LIST", "WATCH")
        and (sample.labels["group"], sample.labels["resource"], sample.labels["subresource"]) in _WRITTEN
    )
