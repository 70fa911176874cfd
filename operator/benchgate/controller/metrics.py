"""Prometheus metrics. A run's series are read from its status at each scrape, so they go when it goes."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from benchgate.api.status import BenchmarkRunStatus
from benchgate.controller.kube import Object

_RUN_GAUGES = {
    "info": ("Always 1; its labels give the run's phase and verdict.", ["phase", "verdict"]),
    "k_score": ("The K-score of a completed run.", []),
    "component": ("A measured component of K. An unmeasured one has no series.", ["component"]),
    "attempts_planned": ("Problems times reruns.", []),
    "attempts_done": ("Finished attempts, by outcome.", ["outcome"]),
}


class Metrics(Collector):
    def __init__(self) -> None:
        # BenchmarkRuns by UID.
        self.runs: dict[str, Object] = {}
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.reconcile_errors = self._counter("reconcile_errors", "Reconciles that failed.", "kind")
        self.lost_tries = self._counter("lost_tries", "Tries lost to the infrastructure.", "reason")
        self._receipts = self._counter("receipts_written", "Receipts signed and stored.")

    def note_status(self, before: BenchmarkRunStatus, after: BenchmarkRunStatus) -> None:
        if after.receipts and not before.receipts:
            self._receipts.inc(after.receipts.count)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges = {
            name: GaugeMetricFamily(f"benchgate_run_{name}", text, labels=["namespace", "run", *labels])
            for name, (text, labels) in _RUN_GAUGES.items()
        }
        for run in list(self.runs.values()):
            who = [run["metadata"]["namespace"], run["metadata"]["name"]]
            for name, labels, value in _samples(run.get("status", {})):
                gauges[name].add_metric([*who, *labels], value)
        yield from gauges.values()

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"benchgate_{name}_total", text, labels, registry=self.registry)


def _samples(status: Object) -> Iterator[tuple[str, list[str], float]]:
    yield "info", [status.get("phase", "Pending"), status.get("verdict", "")], 1
    if "kScore" in status:
        yield "k_score", [], status["kScore"]
    if "progress" in status:
        yield "attempts_planned", [], status["progress"]["total"]
    for component, value in status.get("components", {}).items():
        yield "component", [component], value
    for outcome, count in status.get("outcomes", {}).items():
        yield "attempts_done", [outcome], count
