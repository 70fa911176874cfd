"""kopf's watches, which feed the workers. Only `on.event`: other handlers write to what they watch."""

import asyncio
import itertools
import logging
import os
from typing import Any

from benchgate.api import GROUP, VERSION
from benchgate.controller import naming, sweeping
from benchgate.controller.artifacts import ArtifactReconciler
from benchgate.controller.compile.passlist import PassList
from benchgate.controller.context import Context
from benchgate.controller.expose.exposure import Exposure
from benchgate.controller.kube import Object
from benchgate.controller.runs import RunReconciler
from benchgate.controller.worker import Worker

_WATCH_RETRY_S = 3.0


class Watches:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._runs: dict[str, Worker[RunReconciler]] = {}
        self._artifacts: dict[str, Worker[ArtifactReconciler]] = {}
        self._exposures: dict[str, Worker[Exposure]] = {}
        # By namespace.
        self._pass_lists: dict[str, Worker[PassList]] = {}
        context.books.on_change = self._on_sealed
        if context.cap:
            context.cap.on_turn = self._on_turn
        context.metrics.store_ready.set_function(lambda: context.store_ready)

    async def run(self) -> None:
        # Here, since a run without a cluster has no kopf and calls `feed`.
        import kopf

        class NoDiffs(kopf.AnnotationsDiffBaseStorage):
            """Else kopf copies each object at each event, for a difference that `on.event` is not told."""

            def build(self, **_: Any) -> kopf.BodyEssence:
                return {}

            def fetch(self, **_: Any) -> None:
                return None

        registry = kopf.OperatorRegistry()
        kopf.on.login(registry=registry)(kopf.login_with_service_account)
        kopf.on.event(GROUP, VERSION, "benchmarkruns", registry=registry)(self._on_run)
        kopf.on.event(GROUP, VERSION, "artifacts", registry=registry)(self._on_artifact)
        kopf.on.event(GROUP, VERSION, "passlists", registry=registry)(self._on_pass_list)
        kopf.on.event("v1", "pods", registry=registry)(self._on_pod)
        settings = kopf.OperatorSettings()
        settings.posting.enabled = False
        settings.persistence.diffbase_storage = NoDiffs()
        settings.scanning.disabled = True
        settings.watching.label_selectors["pods"] = naming.RUN_UID_LABEL
        # A watch whose connection died silently would otherwise wait for ever.
        settings.watching.server_timeout = 300
        settings.watching.client_timeout = 330
        # kopf stops when one watch gives up, and a watched namespace takes its Role along when it is deleted.
        settings.networking.error_backoffs = itertools.repeat(_WATCH_RETRY_S)
        logging.getLogger("kopf.objects").setLevel(logging.WARNING)
        namespaces = self._context.settings.watch_namespaces
        # Without it kopf asks for the user's name, and a container's user has none.
        os.environ.setdefault("POD_ID", "benchgate")
        sweeper = asyncio.create_task(sweeping.keep_sweeping(self.sweep))
        try:
            await kopf.operator(
                registry=registry,
                settings=settings,
                standalone=True,
                clusterwide=not namespaces,
                namespaces=namespaces,
            )
        finally:
            sweeper.cancel()

    async def sweep(self) -> None:
        known = [each.reconciler.resource for each in self._runs.values()]
        known += [each.reconciler.resource for each in self._artifacts.values()]
        await sweeping.sweep(self._context.kube, known, self.feed)

    async def feed(self, change: str, resource: Object) -> None:
        """Takes a watch event from elsewhere than kopf."""
        handlers = {"BenchmarkRun": self._on_run, "Artifact": self._on_artifact, "Pod": self._on_pod}
        if handler := handlers.get(resource["kind"]):
            await handler({"type": change, "object": resource})

    def stop(self) -> None:
        for workers in (self._runs, self._artifacts, self._exposures, self._pass_lists):
            for worker in workers.values():
                worker.stop()

    def nudge(self, run_uid: str, step_key: str) -> None:
        if worker := self._runs.get(run_uid):
            worker.reconciler.nudge(step_key)
            worker.wake()

    def _on_turn(self, run_uid: str) -> None:
        if worker := self._runs.get(run_uid):
            worker.wake()

    async def _on_run(self, event: Any, **_: Any) -> None:
        resource: Object = event["object"]
        meta = resource["metadata"]
        for owner in meta.get("ownerReferences", []):
            if artifact := self._artifacts.get(owner["uid"]):
                artifact.wake()
        worker = self._runs.get(meta["uid"])
        if event["type"] == "DELETED":
            if worker:
                self._runs.pop(meta["uid"]).stop()
                worker.reconciler.release()
            self._context.metrics.runs.pop(meta["uid"], None)
            return
        self._context.metrics.runs[meta["uid"]] = resource
        if worker is None:
            reconciles = self._context.metrics.reconciles("BenchmarkRun")
            self._runs[meta["uid"]] = Worker(RunReconciler(self._context, resource), reconciles)
        else:
            _update(worker, resource)

    async def _on_artifact(self, event: Any, **_: Any) -> None:
        resource: Object = event["object"]
        uid = resource["metadata"]["uid"]
        pass_list = self._pass_list(resource["metadata"]["namespace"])
        if event["type"] == "DELETED":
            if uid in self._artifacts:
                self._artifacts.pop(uid).stop()
                self._exposures.pop(uid).stop()
            self._context.metrics.artifacts.pop(uid, None)
            pass_list.reconciler.leave(uid)
            pass_list.wake()
            return
        self._context.metrics.artifacts[uid] = resource
        if uid in self._artifacts:
            _update(self._artifacts[uid], resource)
            _update(self._exposures[uid], resource)
        else:
            reconciles = self._context.metrics.reconciles("Artifact")
            reconciler = ArtifactReconciler(self._context, resource, pass_list.reconciler)
            self._artifacts[uid] = Worker(reconciler, reconciles)
            exposure = Exposure(self._context, resource, reconciler.writer, reconciler.released)
            self._exposures[uid] = Worker(exposure, reconciles)
            reconciler.released.on_change = self._exposures[uid].wake

    def _on_sealed(self, artifact_uid: str) -> None:
        if worker := self._exposures.get(artifact_uid):
            worker.wake()

    async def _on_pass_list(self, event: Any, **_: Any) -> None:
        self._pass_list(event["object"]["metadata"]["namespace"]).wake()

    def _pass_list(self, namespace: str) -> Worker[PassList]:
        if namespace not in self._pass_lists:
            # Namespaces come and go, and no event says so.
            for unused in [name for name, worker in self._pass_lists.items() if worker.reconciler.unused]:
                self._pass_lists.pop(unused).stop()
            reconciles = self._context.metrics.reconciles("PassList")
            self._pass_lists[namespace] = Worker(PassList(self._context.kube, namespace), reconciles)
        return self._pass_lists[namespace]

    async def _on_pod(self, event: Any, **_: Any) -> None:
        pod: Object = event["object"]
        if self._context.cap:
            self._context.cap.observe(pod, gone=event["type"] == "DELETED")
        worker = self._runs.get(pod["metadata"].get("labels", {}).get(naming.RUN_UID_LABEL, ""))
        # Anyone can copy a label, but only within a namespace of their own.
        if worker and worker.reconciler.resource["metadata"]["namespace"] == pod["metadata"]["namespace"]:
            worker.reconciler.pods.observe(pod, gone=event["type"] == "DELETED")
            worker.wake()


def _update(worker: Worker[Any], resource: Object) -> None:
    before, worker.reconciler.resource = worker.reconciler.resource, resource
    # Our own writes of the status come back as events, and call for nothing.
    if before["metadata"]["generation"] != resource["metadata"]["generation"]:
        worker.wake()
