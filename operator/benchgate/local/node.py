"""Stands in for a cluster's node: it runs what the controller creates, until the controller deletes it."""

import asyncio
from collections.abc import Coroutine, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path
from typing import Any

from benchgate.api.artifact import ArtifactSpec
from benchgate.api.run import BenchmarkRunSpec
from benchgate.controller import naming
from benchgate.controller.halts import StopError
from benchgate.controller.kube import Kube, Object
from benchgate.engine.inputs import will_scan
from benchgate.local.audit import database_digests, require_scanners, run_scan
from benchgate.local.fitness import settable_limits
from benchgate.local.host import Host
from benchgate.local.pod import run_pod
from benchgate.local.serving import Servers

NODE_NAME = "local"


class Node:
    def __init__(
        self, kube: Kube, host: Host, claims: Mapping[str, Path] | None = None, databases: Path | None = None
    ) -> None:
        """`claims` are the folders that stand for volumes, and `databases` holds the CVE scanners' own."""
        self.servers = Servers(kube, host, claims or {}, self.settable)
        self._databases = databases
        self._advisories: list[str] = []
        self._kube = kube
        self._host = host
        self._running: dict[str, asyncio.Task[None]] = {}
        self._settable: tuple[str, ...] | None = None
        self._trying = asyncio.Lock()
        self._timing = asyncio.Lock()
        # What a workload raised. It ends the command.
        self.failure: BaseException | None = None

    async def provide(self, spec: BenchmarkRunSpec, artifact: ArtifactSpec | None) -> list[str]:
        """Before a run starts: fetches what it needs beside its task images, or raises StopError.

        Returns the ids of what it fetched. When one changes, the run is a new one.
        """
        if artifact and artifact.agent.image:
            raise _needs_cluster("agent.image", "use a built-in agent")
        advisories = []
        if artifact and will_scan(spec, artifact):
            require_scanners(self._databases)
            if self._databases and not self._advisories:
                self._advisories = await asyncio.to_thread(database_digests, self._databases)
            advisories = self._advisories
        models = [each.model for each in (artifact, artifact and artifact.verifier, spec.suite.judge) if each]
        return [await self.servers.provide(model) for model in models if model.serve] + advisories

    def _workload(self, resource: Object) -> Coroutine[Any, Any, None] | None:
        """What runs for this object. It is cancelled when the object is deleted, and cleans up then."""
        role = resource["metadata"].get("labels", {}).get(naming.ROLE_LABEL)
        if (resource["kind"], role) == ("Pod", "sandbox"):
            return self._sandbox(resource)
        if (resource["kind"], role) == ("Pod", "scan"):
            return run_scan(self._kube, self._host, resource, self._databases)
        if resource["kind"] == "Deployment":
            return self.servers.run(resource)
        return None

    def observe(self, change: str, resource: Object) -> None:
        uid = resource["metadata"].get("uid", "")
        if change == "DELETED" and uid in self._running:
            self._running[uid].cancel()
        elif change == "ADDED" and (workload := self._workload(resource)):
            self._running[uid] = asyncio.create_task(workload)
            self._running[uid].add_done_callback(lambda _: self._ended(uid))

    async def aclose(self) -> None:
        tasks = list(self._running.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self.servers.close()
        await self._host.sweep()

    async def settable(self, image: str) -> tuple[str, ...]:
        """The limits that the engine can set. The first caller's image, which has bash, tries it."""
        async with self._trying:
            if self._settable is None:
                # The engine is slow to name its storage, which the first pod would wait for.
                self._settable, _ = await asyncio.gather(
                    settable_limits(self._host, image), self._host.free_bytes()
                )
        return self._settable

    def _ended(self, uid: str) -> None:
        task = self._running.pop(uid)
        if not task.cancelled() and (error := task.exception()):
            self.failure = self.failure or error

    async def _sandbox(self, pod: Object) -> None:
        meta, (_, *tasks) = pod["metadata"], pod["spec"]["containers"]
        settable = await self.settable(tasks[0]["image"]) if tasks else ()
        turn: AbstractAsyncContextManager[None] = nullcontext()
        if naming.TIMING_LABEL in meta["labels"]:
            # Whatever timing.onePerNode says: two timings on a laptop would measure each other.
            turn = self._timing
            if turn.locked():
                waiting = {"type": "PodScheduled", "status": "False", "message": "another timing is running"}
                await self._kube.set_status(pod, {"phase": "Pending", "conditions": [waiting]})
        async with turn:
            if await self._kube.get("Pod", meta["namespace"], meta["name"]):
                await self._kube.patch(
                    "Pod", meta["namespace"], meta["name"], {"spec": {"nodeName": NODE_NAME}}
                )
                await run_pod(self._kube, self._host, pod, settable)


def _needs_cluster(what: str, remedy: str) -> StopError:
    return StopError("ArtifactInvalid", f"{what} needs a cluster; {remedy}")
