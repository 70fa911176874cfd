"""Settles the tries that are over, and only then removes their pods."""

import asyncio
import time
from collections.abc import Awaitable, Iterable, Mapping
from contextlib import suppress
from typing import TypeVar

from benchgate.api.base import seconds
from benchgate.api.run import BenchmarkRunSpec
from benchgate.controller import naming
from benchgate.controller.context import Context
from benchgate.controller.inference import Inference, image_digest
from benchgate.controller.kube import Object
from benchgate.controller.pods import Pods
from benchgate.controller.sandbox.diagnosis import container_status, diagnose
from benchgate.engine import settling
from benchgate.engine.journal import Journal
from benchgate.engine.plan import ROLES, Plan, Role
from benchgate.engine.state import RunState
from benchgate.engine.steps import Settled, Site, Step
from benchgate.wire.folder import Claim, End, Folder, claim_key
from benchgate.wire.messages import Report

_T = TypeVar("_T")

_AT_ONCE = 8


async def in_batches(work: Iterable[Awaitable[_T]], size: int) -> list[_T]:
    """Lets all of the work end before it raises the first error, so that none goes on unwatched."""
    limit = asyncio.Semaphore(size)

    async def limited(item: Awaitable[_T]) -> _T:
        async with limit:
            return await item

    results = []
    for result in await asyncio.gather(*map(limited, work), return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results


class Collector:
    def __init__(
        self, context: Context, folder: Folder, plan: Plan, pods: Pods, models: Mapping[Role, Inference]
    ) -> None:
        """Blocks while it replays the journal."""
        self._context = context
        self._folder = folder
        self._plan = plan
        self._pods = pods
        self._models = models
        self._journal = Journal(folder)
        self._nudged: set[Step] = set()
        self._worked_at = 0.0
        self.state = RunState(plan)
        for entry in self._journal.replay():
            self.state.apply(entry)

    def active(self) -> list[Object]:
        """The pods whose try is not settled."""
        return [pod for pod in self._pods.of(*naming.WORKERS) if not self._is_settled(pod)]

    def nudge(self, step_key: str) -> None:
        # Anyone may nudge, so what is kept must be bounded.
        with suppress(ValueError):
            if self.state.is_unfinished(step := Step.parse(step_key)):
                self._nudged.add(step)

    async def collect(self, spec: BenchmarkRunSpec, interruption: Report | None = None) -> list[Settled]:
        """With an `interruption`, every try is over. Returns the tries that this call settled."""
        active = self.active()
        if any(pod.get("status", {}).get("phase") == "Running" for pod in active):
            self._worked_at = time.time()
        return await self.collect_from(active, spec, interruption)

    async def collect_from(
        self, pods: list[Object], spec: BenchmarkRunSpec, interruption: Report | None
    ) -> list[Settled]:
        found = await in_batches((self._settle(pod, spec, interruption) for pod in pods), _AT_ONCE)
        fresh = pending = [entry for entry in found if entry]
        while pending:
            for entry in await asyncio.to_thread(self._journal.append, pending):
                self.state.apply(entry)
                self._nudged.discard(entry.step)
            pending = [entry for entry in pending if entry.try_number >= self.state.next_try(entry.step)]
        await in_batches(
            (self._pods.remove(pod) for pod in self._pods.of(*naming.WORKERS) if self._is_settled(pod)), 16
        )
        return fresh

    def _is_settled(self, pod: Object) -> bool:
        step, try_number = naming.step_of(pod)
        return try_number < self.state.next_try(step)

    async def _settle(
        self, pod: Object, spec: BenchmarkRunSpec, interruption: Report | None
    ) -> Settled | None:
        step, try_number = naming.step_of(pod)
        diagnosis = diagnose(pod, spec.sandbox, time.time(), self._worked_at, self._pods.admitted_at(pod))
        over = diagnosis.over
        if diagnosis.unless_claimed:
            claim = await asyncio.to_thread(self._folder.read, claim_key(step.key, try_number), Claim)
            over = None if claim else over
        over = over or interruption
        digest = image_digest(container_status(pod, "base" if step.kind == "time" else "task"))
        # A quick step reports before the kubelet has named its image, which the receipt needs.
        if not over and not (step in self._nudged and (digest or not step.runs_foreign_code)):
            return None
        end = await asyncio.to_thread(settling.reported_end, self._folder, step, try_number)
        if end is None and over:
            imposed = End(report=over, retry_token=spec.retry.token, at=time.time())
            end = await asyncio.to_thread(settling.impose_end, self._folder, step, try_number, imposed)
        if end is None:
            self._nudged.discard(step)
            return None
        lost = end.report.fault
        model = self._models[ROLES[step.kind]] if step.kind in ROLES else None
        if lost and model and model.explains(lost, pod):
            # The model's pod is gone, as after a preemption. That has its own deadline, and costs no retry.
            report = end.report.model_copy(
                update={"fault": lost.model_copy(update={"severity": "disrupted"})}
            )
            end = end.model_copy(update={"report": report})
        node = await self._context.node_labels(pod["spec"].get("nodeName"))
        site = Site(
            pod=pod["metadata"]["name"],
            parallelism=spec.parallelism,
            task_image_digest=digest,
            instance_type=node.get("node.kubernetes.io/instance-type"),
            **(await model.hardware() if model else {}),
        )
        async with self._context.grading:
            return await asyncio.to_thread(
                settling.settle,
                self._folder,
                self._plan,
                step,
                try_number,
                end,
                site,
                reviewed=self.state.reviewed(step),
                max_database_age_s=seconds(self._context.settings.cve_audit.max_database_age),
            )
