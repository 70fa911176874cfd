"""From `kill -9` of the operator to its next pod, halfway through 10,000 instances with ten reruns.

The first half is not run, since that is slow: the journal is filled with copies of the run's first entries.
"""

import asyncio
import base64
import json
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from benchgate.digest import sha256
from benchgate.engine.journal import Journal
from benchgate.engine.plan import folder_prefix, stored_plan
from benchgate.engine.state import RunState
from benchgate.engine.steps import Settled, Step
from benchgate.receipts.schema import RunRef
from benchgate.store.s3 import S3Store
from benchgate.wire.folder import Folder
from benchgate.wire.sealing import SharedKey
from benchmarks.performance import made_up, runs
from benchmarks.performance.api import Object
from benchmarks.performance.figures import ROUNDS, Target, expect, median_of, peak_mb
from benchmarks.performance.node import Node, solving_spec, standing_in
from benchmarks.performance.scale import INSTANCES, PARALLELISM
from hack import trial

_RERUNS = 10
_PATIENCE_S = 600


def measure() -> list[Target]:
    trial.install()
    with runs.namespaces() as (namespace,):
        spec = solving_spec(namespace, INSTANCES) | {"parallelism": PARALLELISM, "reruns": _RERUNS}
        waits = asyncio.run(_restarts(namespace, spec))
    return [Target("seconds to the next pod", median_of("kill -9 to the next pod", waits, "s"), at_most=30)]


async def _restarts(namespace: str, spec: Object) -> list[float]:
    async with standing_in() as node:
        name = await runs.start(node.api, namespace, spec)
        path = f"{runs.runs_path(namespace)}/{name}"

        async def until(wanted: Callable[[Object], bool]) -> Object:
            async with asyncio.timeout(_PATIENCE_S):
                while not wanted((run := json.loads(await node.api.call("GET", path) or b""))["status"]):
                    expect(runs.is_complete(run), False, "the end of the run")
                    await asyncio.sleep(1)
            return dict(run)

        def done(status: Object) -> int:
            return int(status.get("progress", {}).get("done", 0))

        await until(lambda status: done(status) > 0)
        await node.api.call("PATCH", path, {"spec": {"suspend": True}})
        run = await until(lambda status: status["phase"] == "Suspended")
        await asyncio.to_thread(
            _fill_half, RunRef(namespace=namespace, name=name, uid=run["metadata"]["uid"])
        )
        await asyncio.to_thread(_kill)
        await node.api.call("PATCH", path, {"spec": {"suspend": False}})
        await until(lambda status: done(status) > INSTANCES * _RERUNS // 2)
        waits = [await _restart(node) for _ in range(ROUNDS)]
        status = await asyncio.to_thread(Path(f"/proc/{trial.process_of('operator')}/status").read_text)
        print(f"the last operator's peak: {peak_mb(status):.0f} MB")
        await node.api.call("DELETE", path)
    return waits


async def _restart(node: Node) -> float:
    killed_at = await asyncio.to_thread(_kill)
    # What the dead operator had already asked for may still arrive.
    await asyncio.sleep(2)
    before = len(node.pods)
    async with asyncio.timeout(_PATIENCE_S):
        while len(node.pods) < before + PARALLELISM:  # noqa: ASYNC110
            await asyncio.sleep(0.5)
    return list(node.pods.values())[before].created_at - killed_at


def _kill() -> float:
    """The pod goes too, or the kubelet's growing back-off would be measured. Its Lease is left to expire."""
    os.kill(trial.process_of("operator"), signal.SIGKILL)
    killed_at = time.monotonic()
    selector = "--selector=app.kubernetes.io/component=operator"
    trial.kubectl("delete", "pod", "-n", trial.SYSTEM, selector, "--force", "--grace-period=0")
    return killed_at


def _fill_half(run: RunRef) -> None:
    secret = trial.get("secret", "benchgate-gateway", "-n", trial.SYSTEM)["data"]["gateway.key"]
    with patch.dict(os.environ, trial.store_environment(), clear=True):
        store = S3Store(trial.BUCKET)
    folder = Folder(store, SharedKey(base64.b64decode(secret)), folder_prefix(run))
    journal, plan = Journal(folder), stored_plan(folder)
    assert plan is not None
    state, real, finished = RunState(plan), {}, set()
    for entry in journal.replay():
        state.apply(entry)
        if entry.end.report.ending:
            real[entry.step.kind] = entry
            finished.add(entry.step)

    def copy(step: Step, patch_sha: str) -> Settled:
        entry = real[step.kind]
        report = entry.end.report.model_copy(update={"outputs": {"patch": patch_sha}})
        end = entry.end.model_copy(update={"report": report}) if step.kind == "solve" else entry.end
        return entry.model_copy(update={"step": step, "try_number": state.next_try(step), "end": end})

    for problem in range(INSTANCES // 2):
        patch_sha = sha256(made_up.patch(problem).encode())
        steps = [*(Step.solve(problem, nonce) for nonce in range(_RERUNS)), Step.test(problem, patch_sha)]
        if page := [copy(step, patch_sha) for step in steps if step not in finished]:
            journal.append(page)
